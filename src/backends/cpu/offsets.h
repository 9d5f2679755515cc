#pragma once

#include <cstdint>
#include <vector>

#include "core/layout.h"

namespace weft::cpu {

/// How far each element of a layout lies from its first, in row-major order.
class Offsets {
 public:
  explicit Offsets(const Layout& layout);

  std::int64_t size() const { return size_; }
  /// Entries from `begin` on. A long table is not kept, but written into `room` piece by piece.
  const std::int64_t* get(std::int64_t begin, std::int64_t count, std::int64_t* room) const {
    return table_.empty() ? compute(begin, count, room) : &table_[begin];
  }

 private:
  const std::int64_t* compute(std::int64_t begin, std::int64_t count, std::int64_t* room) const;

  Layout layout_;
  std::int64_t size_;
  std::vector<std::int64_t> table_;
};

}  // namespace weft::cpu
