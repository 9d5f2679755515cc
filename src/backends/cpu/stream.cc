#include "backends/cpu/stream.h"

#include <algorithm>
#include <cstring>

namespace weft::cpu {
namespace {

using std::int64_t;

template <int64_t kBytes>
void copy_elements(const std::byte* from, int64_t from_step, std::byte* to, int64_t to_step,
                   int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + (i * to_step * kBytes), from + (i * from_step * kBytes), kBytes);
}

}  // namespace

Stream::Stream(const Layout& layout, DType dtype)
    : layout_(layout.collapsed()), element_bytes_(static_cast<int64_t>(size_of(dtype))) {}

std::byte* Stream::find(std::byte* first, int64_t begin, int64_t count) const {
  if (count > run_length()) return nullptr;
  if (layout_.rank() == 1) return first + (begin * element_bytes_);
  const bool in_one_run = (begin % run_length()) + count <= run_length();
  return in_one_run ? first + (layout_.distance_to(begin) * element_bytes_) : nullptr;
}

void Stream::read(std::byte* first, int64_t begin, int64_t count, std::byte* buffer) const {
  transfer<true>(first, begin, count, buffer);
}

void Stream::write(std::byte* first, int64_t begin, int64_t count, std::byte* buffer) const {
  transfer<false>(first, begin, count, buffer);
}

// Moves the largest rectangle of the last two axes at a time.
template <bool kReads>
void Stream::transfer(std::byte* first, int64_t begin, int64_t count, std::byte* buffer) const {
  const int64_t width = layout_.shape.back();
  const int64_t height = layout_.rank() > 1 ? layout_.shape.end()[-2] : 1;
  const int64_t row_stride = layout_.rank() > 1 ? layout_.strides.end()[-2] : 0;
  while (count > 0) {
    const int64_t column = begin % width;
    const int64_t length = std::min(width - column, count);
    const int64_t rows =
        length < width ? 1 : std::min(count / width, height - (begin / width % height));
    const Grid strided{first + (layout_.distance_to(begin) * element_bytes_), row_stride,
                       layout_.strides.back()};
    const Grid adjacent{buffer, length, 1};
    copy_grid(kReads ? strided : adjacent, kReads ? adjacent : strided, rows, length, element_bytes_, *loops_);
    begin += rows * length;
    count -= rows * length;
    buffer += rows * length * element_bytes_;
  }
}

void copy_grid(Grid from, Grid to, int64_t rows, int64_t length, int64_t element_bytes, const VectorLoops& loops) {
  constexpr int64_t kFewestToTranspose = 4;
  if (element_bytes == sizeof(float)) {
    const auto* source = reinterpret_cast<const float*>(from.first);
    auto* target = reinterpret_cast<float*>(to.first);
    if (to.step == 1 && from.step >= -1 && from.step <= 2) {
      return loops.copy_rows(source, from.row_stride, from.step, target, to.row_stride, rows,
                               length);
    }
    if (std::min(rows, length) >= kFewestToTranspose) {
      if (to.step == 1 && from.row_stride == 1)
        return loops.transpose(source, from.step, target, to.row_stride, length, rows);
      if (from.step == 1 && to.row_stride == 1)
        return loops.transpose(source, from.row_stride, target, to.step, rows, length);
    }
  }
  const auto copy_row = element_bytes == 1   ? copy_elements<1>
                        : element_bytes == 2 ? copy_elements<2>
                        : element_bytes == 4 ? copy_elements<4>
                                              : copy_elements<8>;
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* source = from.first + (row * from.row_stride * element_bytes);
    std::byte* target = to.first + (row * to.row_stride * element_bytes);
    if (from.step == 1 && to.step == 1) {
      std::memcpy(target, source, length * element_bytes);
    } else {
      copy_row(source, from.step, target, to.step, length);
    }
  }
}

}  // namespace weft::cpu
