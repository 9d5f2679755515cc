#include <algorithm>

#include "core/table.h"
#include "ops/promotion.h"
#include "ops/support.h"

namespace weft {
namespace {

using std::int64_t;

Tensor pad_with_own_entries(const Tensor& x, int axis, int64_t before, int64_t after,
                            PadMode mode) {
  const int64_t size = x.size(axis);
  const bool reflects = mode == PadMode::reflect;
  if (reflects ? std::max(before, after) >= size : size == 0)
    fail("pad", "axis {} of the shape {} is too short to pad by {}", axis, x.shape(),
         std::max(before, after));
  const auto margin = [&](int64_t count, bool at_end) {
    if (reflects) return flip(narrow(x, axis, at_end ? size - 1 - count : 1, count), axis);
    return broadcast_to(narrow(x, axis, at_end ? size - 1 : 0, 1),
                        with_size(x.shape(), axis, count));
  };
  return concat({margin(before, false), x, margin(after, true)}, axis);
}

Tensor triangle(const Tensor& x, int64_t diagonal, bool lower) {
  if (x.rank() < 2) fail("triangle", "needs at least two axes, but the shape is {}", x.shape());
  const Shape matrix = subshape(x.shape(), x.rank() - 2, x.rank());
  const DType counter = std::min(ops::counter_for(matrix[0]), ops::counter_for(matrix[1]));
  const Tensor above =
      ops::positions_along(matrix, 1, counter) - ops::positions_along(matrix, 0, counter);
  return where(lower ? above <= diagonal : above >= diagonal, x, zeros_like(x));
}

/// The positions of a slice, which have been checked.
Tensor positions_from(const Operand& offset, const Dim& size, const Dim& length) {
  const Tensor first = ops::checked_offset("offset", offset, size, length);
  return length == 1 ? reshape(first, {1}) : first + arange(length);
}

}  // namespace

Tensor concat(const std::vector<Tensor>& tensors, Axis axis) {
  const Blame op("concat");
  if (tensors.empty()) op.fail("needs at least one tensor, but the list is empty");
  const Shape& first = tensors[0].shape();
  const int along = resolve_axis("concat", axis, first);
  DType dtype = tensors[0].dtype();
  for (const Tensor& x : tensors) {
    if (x.rank() != first.rank() || with_size(x.shape(), along, first[along]) != first)
      op.fail("the shapes {} and {} differ outside axis {}", first, x.shape(), along);
    dtype = ops::promote_dtypes(dtype, x.dtype());
  }
  if (tensors.size() == 1) return tensors[0];
  return ir::emit(ir::Concat{along},
                  map_each(tensors, [&](const Tensor& x) { return cast(x, dtype); }));
}

Tensor stack(const std::vector<Tensor>& tensors, Axis axis) {
  const Blame op("stack");
  return concat(map_each(tensors,
                         [&](const Tensor& x) {
                           if (x.shape() != tensors[0].shape())
                             op.fail("the shapes {} and {} differ", tensors[0].shape(), x.shape());
                           return unsqueeze(x, axis);
                         }),
                axis);
}

std::vector<Tensor> split(const Tensor& x, const Shape& sizes, Axis axis) {
  const Blame op("split");
  std::vector<Tensor> pieces;
  int64_t done = 0;
  for (const int64_t size : sizes.sizes()) {
    if (size < 0 || size > x.size(axis) - done) break;
    pieces.push_back(narrow(x, axis, std::exchange(done, done + size), size));
  }
  if (done != x.size(axis) || std::ssize(pieces) != sizes.rank())
    op.fail("the sizes {} do not add up to axis {} of the shape {}", sizes, axis.value, x.shape());
  return pieces;
}

std::vector<Tensor> split(const Tensor& x, int64_t size, Axis axis) {
  const Blame op("split");
  const int64_t total = x.size(axis);
  if (size < 1) op.fail("cannot cut the shape {} into pieces of {}", x.shape(), size);
  Extents sizes = table_of(total / size, size);
  if (total % size != 0 || total == 0) sizes.push_back(total % size);
  return split(x, sizes, axis);
}

std::vector<Tensor> chunk(const Tensor& x, int64_t count, Axis axis) {
  const Blame op("chunk");
  const int64_t total = x.size(axis);
  if (count < 1) op.fail("cannot cut the shape {} into {} pieces", x.shape(), count);
  Extents sizes = table_of<int64_t>(std::min(count, total));
  for (int64_t i = 0; i < std::ssize(sizes); ++i)
    sizes[i] = (total / count) + (i < total % count ? 1 : 0);
  return split(x, sizes, axis);
}

Tensor pad(const Tensor& x, const std::vector<int64_t>& amounts, const PadOptions& options) {
  const Blame op("pad");
  if (amounts.size() % 2 != 0 || std::ssize(amounts) > 2 * x.rank())
    op.fail("[{}] is not a pair of amounts for each of the last axes of {}",
            fmt::join(amounts, ", "), x.shape());
  Tensor y = x;
  ir::Pad placed{Extents(x.rank(), 0), Extents(x.rank(), 1), x.shape()};
  for (int i = 0; 2 * i < std::ssize(amounts); ++i) {
    const int axis = x.rank() - 1 - i;
    const int64_t before = std::clamp(amounts[2 * i], -kMaxElements, kMaxElements);
    const int64_t after = std::clamp(amounts[(2 * i) + 1], -kMaxElements, kMaxElements);
    if (before == 0 && after == 0) continue;
    const int64_t size = x.size(axis), front = std::max<int64_t>(before, 0),
                  back = std::max<int64_t>(after, 0);
    if (options.mode != PadMode::constant)
      y = pad_with_own_entries(y, axis, front, back, options.mode);
    const int64_t kept = y.size(axis) + (before - front) + (after - back);
    if (kept < 0)
      op.fail("[{}] crops more than the shape {} has", fmt::join(amounts, ", "), x.shape());
    y = narrow(y, axis, front - before, kept);
    placed.start[axis] = front;
    placed.shape[axis] = size + before + after;
  }
  if (y.shape() == placed.shape) return y;
  return ir::emit(std::move(placed), {y, ops::number(options.value, x.dtype())});
}

Tensor tile(const Tensor& x, const Shape& repeats) {
  const Blame op("tile");
  check_shape("tile", repeats);
  const int rank = std::max(x.rank(), repeats.rank());
  std::vector<Dim> single, repeated, merged;
  for (int axis = -rank; axis < 0; ++axis) {
    const Dim size = axis < -x.rank() ? 1 : x.shape()[axis],
              count = axis < -repeats.rank() ? 1 : repeats[axis];
    if (count != 1) {
      single.emplace_back(1);
      repeated.push_back(count);
    }
    single.push_back(size);
    repeated.push_back(size);
    merged.push_back(count * size);
  }
  return reshape(broadcast_to(reshape(x, single), repeated), merged);
}

Tensor repeat_interleave(const Tensor& x, int64_t count, std::optional<Axis> axis) {
  const Blame op("repeat_interleave");
  if (count < 0) op.fail("the count {} for the shape {} is negative", count, x.shape());
  if (!axis) return repeat_interleave(flatten(x), count, 0);
  const int along = resolve_axis("repeat_interleave", *axis, x.shape());
  const Tensor single = unsqueeze(x, along + 1);
  return flatten(broadcast_to(single, with_size(single.shape(), along + 1, count)), along,
                 along + 1);
}

Tensor repeat_interleave(const Tensor& x, const Tensor& counts, std::optional<Axis> axis) {
  const Blame op("repeat_interleave");
  if (!axis) return repeat_interleave(flatten(x), counts, 0);
  const int64_t size = x.size(*axis);
  if (counts.rank() > 1 || (counts.numel() != 1 && counts.numel() != size))
    op.fail("the counts {} do not fit axis {} of the shape {}", counts.shape(), axis->value,
            x.shape());
  const Extents each = broadcast_to(ops::to_indices(counts), {size}).to_vector<int64_t>();
  int64_t total = 0;
  for (const int64_t count : each) {
    if (count < 0 || count > kMaxElements - total)
      op.fail("the count {} is negative or too large", count);
    total += count;
  }
  Buffer buffer = allocate_buffer(total * sizeof(int64_t));
  auto* position = reinterpret_cast<int64_t*>(buffer->write_on_host());
  for (int64_t i = 0; i < size; ++i) position = std::fill_n(position, each[i], i);
  return take(x, ir::data_tensor({DType::i64, {total}}, std::move(buffer)), *axis);
}

Tensor tril(const Tensor& x, int64_t diagonal) {
  const Blame op("tril");
  return triangle(x, diagonal, true);
}

Tensor triu(const Tensor& x, int64_t diagonal) {
  const Blame op("triu");
  return triangle(x, diagonal, false);
}

Tensor slice_at(const Tensor& x, Axis axis, const Operand& offset, Dim length) {
  const Blame op("slice_at");
  const int along = resolve_axis("slice_at", axis, x.shape());
  const Dim& size = x.shape()[along];
  if (length.factor() < 0 ||
      (!size.is_named() && !length.is_named() && length.value() > size.value()))
    op.fail("{} entries do not fit in axis {} of the shape {}", length, along, x.shape());
  return ir::emit(ir::Gather{{along, false, nullptr}}, {x, positions_from(offset, size, length)});
}

Tensor slice_update(const Tensor& x, const Tensor& update, Axis axis, const Operand& offset) {
  const Blame op("slice_update");
  const int along = resolve_axis("slice_update", axis, x.shape());
  const Dim& size = x.shape()[along];
  const bool fits = update.rank() == x.rank() &&
                    with_size(update.shape(), along, size) == x.shape() &&
                    (size.is_named() || update.shape()[along].factor() <= size.value());
  if (!fits)
    op.fail("the update {} does not fit in the shape {} along axis {}", update.shape(), x.shape(),
            along);
  return ir::emit(
      ir::Scatter{{along, false, nullptr}, false},
      {x, positions_from(offset, size, update.shape()[along]), cast(update, x.dtype())});
}

Tensor ops::shifted(const Tensor& x, int axis, bool back, Scalar fill) {
  ir::Pad placed{Extents(x.rank(), 0), Extents(x.rank(), 1), x.shape()};
  placed.start[axis] = back ? 0 : 1;
  return ir::emit(std::move(placed),
                  {narrow(x, axis, back ? 1 : 0, x.size(axis) - 1), literal(fill, x.dtype())});
}

}  // namespace weft
