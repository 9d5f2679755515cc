#pragma once

#include <cstdint>
#include <vector>

#include "core/axes.h"

namespace weft {

/// A vector whose length comes from a shape, which a 32-bit size_t would silently cut short.
template <class T>
std::vector<T> table_of(std::int64_t length, const T& value = {}) {
  return std::vector<T>(addressable(static_cast<std::uint64_t>(length) * sizeof(T)) / sizeof(T),
                        value);
}

}  // namespace weft
