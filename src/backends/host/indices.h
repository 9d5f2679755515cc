#pragma once

#include <cstdint>

#include "core/error.h"

namespace weft::host {

inline std::int64_t checked_label(std::int64_t label, std::int64_t classes) {
  if (label < 0 || label >= classes)
    fail("cross_entropy", "the label {} is out of range for {} classes", label, classes);
  return label;
}

/// A position along an axis; a negative one counts from the end.
inline std::int64_t checked_index(std::int64_t index, std::int64_t size) {
  if (index < -size || index >= size)
    fail("take", "the index {} is out of range for an axis of size {}", index, size);
  return index < 0 ? index + size : index;
}

}  // namespace weft::host
