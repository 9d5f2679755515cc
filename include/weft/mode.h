#pragma once

#include <cstdint>

namespace weft::nn {

/// Dropout and batch norm take this as an argument, so there is no flag to forget or to race on.
enum class Mode : std::uint8_t { train, eval };
inline constexpr Mode train = Mode::train, eval = Mode::eval;

}  // namespace weft::nn
