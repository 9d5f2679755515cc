#include <weft/memory_view.h>

#include <algorithm>

#include "core/axes.h"
#include "core/error.h"

namespace weft {
namespace {

std::size_t checked_rank(std::size_t rank) {
  if (rank <= MemoryView::kMaxRank) return rank;
  fail("MemoryView", "rank {} is past the limit of {}", rank, MemoryView::kMaxRank);
}

}  // namespace

MemoryView::Numbers::Numbers(std::initializer_list<Dim> numbers)
    : values{}, count(checked_rank(numbers.size())) {
  std::ranges::transform(numbers, values.begin(), &Dim::value);
}

MemoryView::Numbers::Numbers(std::span<const std::int64_t> numbers)
    : values{}, count(checked_rank(numbers.size())) {
  std::ranges::copy(numbers, values.begin());
}

MemoryView::MemoryView(const void* first, DType dtype, const Numbers& sizes, const Numbers& strides)
    : data_(static_cast<std::byte*>(const_cast<void*>(first))),
      dtype_(dtype),
      sizes_(sizes),
      strides_(sizes) {
  std::int64_t elements = 1;
  for (std::size_t axis = sizes.count; axis-- > 0;) {
    const std::int64_t size = sizes.values[axis];
    if (size < 0 || size > kMaxElements / std::max<std::int64_t>(elements, 1))
      fail("MemoryView", "the sizes [{}] are negative or too large", fmt::join(sizes.span(), ", "));
    strides_.values[axis] = elements;
    elements *= size;
  }
  if (first == nullptr && elements > 0) fail("MemoryView", "the pointer is null");
  if (strides.count == 0) return;
  if (strides.count != sizes.count) {
    fail("MemoryView", "the strides [{}] do not fit the sizes [{}]",
         fmt::join(strides.span(), ", "), fmt::join(sizes.span(), ", "));
  }
  strides_ = strides;
}

}  // namespace weft
