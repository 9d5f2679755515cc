#pragma once

#include <fmt/format.h>
#include <weft/error.h>
#include <weft/shape.h>

#include <concepts>
#include <string_view>

/// Lets messages take dtypes, sizes, shapes and types as they are.
template <class T>
  requires std::same_as<T, weft::DType> || std::same_as<T, weft::Dim> ||
           std::same_as<T, weft::Shape> || std::same_as<T, weft::TensorType>
struct fmt::formatter<T> : fmt::formatter<fmt::string_view> {
  auto format(const T& value, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format(weft::to_string(value), context);
  }
};

namespace weft {

/// Throws an Error that reads "where: message".
template <class... Args>
[[noreturn]] void fail(std::string_view where, fmt::format_string<Args...> message,
                       Args&&... args) {
  throw Error(fmt::format("{}: {}", where, fmt::format(message, std::forward<Args>(args)...)));
}

}  // namespace weft
