#include "ops/support.h"

namespace weft {
namespace {

/// The first `count` of the positions that sort the axis, or all of them.
Tensor order_of(const Tensor& x, Axis axis, bool descending,
                std::optional<std::int64_t> count = {}) {
  const int along = resolve_axis("sort", axis, x.shape());
  const Dim& size = x.shape()[along];
  if (count && (*count < 0 || *count > size.value()))
    fail("sort", "k = {} is out of range for axis {} of the shape {}", *count, along, x.shape());
  return ir::emit(
      ir::Sort{along, descending, with_size(x.shape(), along, count ? Dim(*count) : size)},
      {ops::widened(x)});
}

Tensor in_order(const Tensor& x, Axis axis, const Tensor& order) {
  return ir::emit(ir::Gather{{resolve_axis("sort", axis, x.shape()), true, nullptr}}, {x, order});
}

}  // namespace

Tensor argsort(const Tensor& x, Axis axis, const SortOptions& options) {
  const Blame op("argsort");
  if (x.rank() == 0) return reshape(argsort(flatten(x), axis), {});
  return order_of(x, axis, options.descending);
}

Tensor sort(const Tensor& x, Axis axis, const SortOptions& options) {
  const Blame op("sort");
  if (x.rank() == 0) return reshape(sort(flatten(x), axis), {});
  return in_order(x, axis, order_of(x, axis, options.descending));
}

Topk topk(const Tensor& x, std::int64_t k, Axis axis, const TopkOptions& options) {
  const Blame op("topk");
  const Tensor order = order_of(x, axis, options.largest, k);
  return {in_order(x, axis, order), order};
}

}  // namespace weft
