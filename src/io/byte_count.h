#pragma once

#include <weft/dtype.h>
#include <weft/shape.h>

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "core/axes.h"
#include "core/error.h"

namespace weft::io {

/// The bytes in a tensor whose type a file states, and which may therefore be absurd.
inline std::uint64_t byte_count(std::string_view where, const TensorType& type) {
  if (type.shape.rank() > kMaxRank)
    fail(where, "it has {} axes, and the most is {}", type.shape.rank(), kMaxRank);
  auto bytes = static_cast<std::int64_t>(size_of(type.dtype));
  bool empty = false;
  for (const Dim& dim : type.shape) {
    if (dim.value() < 0) fail(where, "the shape {} has a negative size", type.shape);
    empty |= dim.value() == 0;
    // An empty tensor has strides too, and they must not overflow either.
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(dim.value(), 1), &bytes)) {
      fail(where, "the shape {} is too large", type.shape);
    }
  }
  return empty ? 0 : static_cast<std::uint64_t>(bytes);
}

inline void expect_bytes(std::string_view where, const TensorType& type, std::uint64_t held) {
  const std::uint64_t due = byte_count(where, type);
  if (held != due)
    fail(where, "{}: {} takes {} bytes, but it holds {}", held < due ? "cut off" : "too long", type,
         due, held);
}

}  // namespace weft::io
