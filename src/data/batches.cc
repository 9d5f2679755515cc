#include <weft/data.h>
#include <weft/ops/create.h>

#include <algorithm>
#include <numeric>

#include "core/error.h"

namespace weft::detail {
namespace {

constexpr std::string_view kWhere = "data::Batches";

std::int64_t common_rows(std::span<const Tensor> sources) {
  const Tensor& first = sources.front();
  for (const Tensor& source : sources) {
    if (source.rank() == 0) fail(kWhere, "a tensor of shape {} has no rows", source.shape());
    if (source.size(0) != first.size(0)) {
      fail(kWhere, "{} and {} differ in their first size", first.shape(), source.shape());
    }
  }
  return first.size(0);
}

}  // namespace

BatchSampler::BatchSampler(std::span<const Tensor> sources, const data::BatchOptions& options)
    : rows_(common_rows(sources)), options_(options) {
  if (options.batch_size < 1) {
    fail(kWhere, "batch_size must be at least 1, not {}", options.batch_size);
  }
  // Otherwise every batch would compute them again.
  eval(std::vector<Tensor>(sources.begin(), sources.end()));
}

std::int64_t BatchSampler::batch_count() const {
  const bool has_short_batch = !options_.drop_last && rows_ % options_.batch_size != 0;
  return rows_ / options_.batch_size + (has_short_batch ? 1 : 0);
}

std::vector<std::int64_t> BatchSampler::draw_order() const {
  std::vector<std::int64_t> order(static_cast<std::size_t>(rows_));
  std::iota(order.begin(), order.end(), 0);
  if (options_.shuffle) {
    // f32 keys would tie in a large set, and ties keep their order.
    const Tensor draws = uniform({rows_}, {.dtype = DType::f64, .generator = options_.generator});
    const std::span<const double> keys = draws.span<double>();
    std::ranges::stable_sort(order, {}, [&](std::int64_t row) { return keys[row]; });
  }
  return order;
}

// A tensor even for consecutive rows: a slice's offset would make a new plan for each batch.
Tensor BatchSampler::rows_of(std::int64_t batch, std::span<const std::int64_t> order) const {
  const std::int64_t first = batch * options_.batch_size;
  return tensor(order.data() + first, {std::min(options_.batch_size, rows_ - first)});
}

}  // namespace weft::detail
