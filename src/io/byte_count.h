#pragma once

#include <weft/dtype.h>
#include <weft/shape.h>

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "core/error.h"

namespace weft::io {

/// The bytes in a tensor whose type a file states, and which may therefore be absurd.
inline std::uint64_t byte_count(std::string_view where, const TensorType& type) {
  auto bytes = static_cast<std::int64_t>(size_of(type.dtype));
  bool empty = false;
  for (const Dim& dim : type.shape) {
    empty |= dim.value() == 0;
    // An empty tensor has strides too, and they must not overflow either.
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(dim.value(), 1), &bytes)) {
      fail(where, "the shape {} is too large", type.shape);
    }
  }
  return empty ? 0 : static_cast<std::uint64_t>(bytes);
}

}  // namespace weft::io
