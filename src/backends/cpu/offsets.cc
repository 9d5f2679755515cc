#include "backends/cpu/offsets.h"

#include <algorithm>

namespace weft::cpu {

using std::int64_t;

Offsets::Offsets(const Layout& layout) : layout_(layout.collapsed()), size_(layout.numel()) {
  constexpr int64_t kLongestKept = 8192;
  if (size_ > kLongestKept) return;
  table_.resize(size_);
  compute(0, size_, table_.data());
}

const int64_t* Offsets::compute(int64_t begin, int64_t count, int64_t* room) const {
  const int64_t width = layout_.shape.back(), step = layout_.strides.back();
  for (int64_t done = 0; done < count;) {
    const int64_t first = layout_.distance_to(begin + done);
    const int64_t length = std::min(width - ((begin + done) % width), count - done);
    for (int64_t i = 0; i < length; ++i) room[done + i] = first + (i * step);
    done += length;
  }
  return room;
}

}  // namespace weft::cpu
