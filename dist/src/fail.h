#pragma once

#include <fmt/core.h>
#include <weft/error.h>

#include <string_view>

namespace weft::dist {

/// Throws an Error that reads "where: message".
template <class... Args>
[[noreturn]] void fail(std::string_view where, fmt::format_string<Args...> message,
                       Args&&... args) {
  throw Error(fmt::format("{}: {}", where, fmt::format(message, std::forward<Args>(args)...)));
}

}  // namespace weft::dist
