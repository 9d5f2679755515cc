#pragma once

#include <fmt/core.h>
#include <weft/error.h>

#include <utility>

namespace weft::models::tokenizing {

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace weft::models::tokenizing
