#pragma once

#include <cstdint>

#include "core/error.h"
#include "ir/primitives.h"

namespace weft::host {

inline std::int64_t checked_label(std::int64_t label, std::int64_t classes) {
  if (label < 0 || label >= classes)
    fail("cross_entropy", "the label {} is out of range for {} classes", std::int64_t{label},
         std::int64_t{classes});
  return label;
}

/// A position along an axis; a negative one counts from the end.
inline std::int64_t checked_index(std::int64_t index, std::int64_t size, ir::User user) {
  const std::int64_t position = index < 0 ? index + size : index;
  if (static_cast<std::uint64_t>(position) >= static_cast<std::uint64_t>(size)) [[unlikely]]
    fail(user != nullptr ? user : "gather", "the index {} is out of range for an axis of size {}",
         std::int64_t{index}, std::int64_t{size});
  return position;
}

}  // namespace weft::host
