#pragma once

#include <cstdint>

#include "core/error.h"
#include "ir/primitives.h"

namespace weft::host {

[[noreturn]] inline void fail_as_not_whole(ir::User user, const char* noun, double value) {
  fail(user, "{} is {}, but must be a whole number for an integer variable", noun, value);
}

/// `length` entries from `value` do not fit in `size`.
[[noreturn]] inline void fail_as_out_of_range(ir::User user, const char* noun, std::int64_t value,
                                              std::int64_t size, std::int64_t length = 1) {
  fail(user, "the {} {} is out of range{} an axis of size {}", noun, value,
       length > 1 ? fmt::format(" for {} entries of", length) : " for", size);
}

[[noreturn]] inline void fail_as_bad_label(std::int64_t label, std::int64_t classes) {
  fail("cross_entropy", "the label {} is out of range for {} classes", label, classes);
}

inline std::int64_t checked_label(std::int64_t label, std::int64_t classes) {
  if (label < 0 || label >= classes) fail_as_bad_label(label, classes);
  return label;
}

/// A position along an axis; a negative one counts from the end.
inline std::int64_t checked_index(std::int64_t index, std::int64_t size, ir::User user) {
  const std::int64_t position = index < 0 ? index + size : index;
  if (static_cast<std::uint64_t>(position) >= static_cast<std::uint64_t>(size)) [[unlikely]]
    fail_as_out_of_range(user != nullptr ? user : "gather", "index", index, size);
  return position;
}

}  // namespace weft::host
