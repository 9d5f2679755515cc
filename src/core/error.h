#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <weft/error.h>
#include <weft/shape.h>

#include <concepts>
#include <string_view>

template <class Char>
struct fmt::is_range<weft::Shape, Char> : std::false_type {};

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

/// While it lives, this thread's errors bear this name, unless an outer Blame has given one. That
/// way a composite operation's errors name what the user called, and not one of its parts.
class Blame {
 public:
  /// The name must be a literal. Null lifts the outer name, for work that is not the operation's.
  explicit Blame(const char* op);
  Blame(const Blame&) = delete;
  Blame& operator=(const Blame&) = delete;
  ~Blame();

  /// The name that errors bear now, or null.
  static const char* current();

  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) const;

 private:
  const char* outer_;
};

fmt::string_view text_of_format(const auto& format_string) {
#if FMT_VERSION >= 100000
  return format_string.get();
#else
  return format_string;
#endif
}

[[noreturn]] void throw_error(std::string_view where, fmt::string_view message,
                              fmt::format_args args);

/// Throws an Error that reads "where: message".
template <class... Args>
[[noreturn]] void fail(std::string_view where, fmt::format_string<Args...> message,
                       Args&&... args) {
  throw_error(where, text_of_format(message), fmt::make_format_args(args...));
}

template <class... Args>
void Blame::fail(fmt::format_string<Args...> message, Args&&... args) const {
  throw_error("weft", text_of_format(message), fmt::make_format_args(args...));
}

}  // namespace weft
