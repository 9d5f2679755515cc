#include "collectives.h"

#include <weft/detail/call.h>
#include <weft/dist.h>
#include <weft/ops.h>

#include <algorithm>
#include <limits>

#include "fail.h"
#include "job.h"

namespace weft::dist {
namespace {

using detail::Exchange;

Tensor across(const Exchange& exchange, const Tensor& x) {
  if (!x.defined()) fail(exchange.user, "the tensor is undefined");
  return detail::collective(job().transport, exchange, x);
}

/// Integers are added as 64-bit ones, as in `sum`.
Tensor as_terms(const Tensor& x) {
  return !x.defined() || is_floating(x.dtype()) ? x : sum(unsqueeze(x, 0), 0);
}

Tensor mean_across(const char* user, const Tensor& x) {
  const DType dtype = is_floating(x.dtype()) ? x.dtype() : DType::f32;
  const Tensor wide = cast(x, dtype == DType::f64 ? DType::f64 : DType::f32);
  return cast(across({Exchange::sum, user}, wide) / world_size(), dtype);
}

Tensor largest_across(const Tensor& x) {
  const Exchange exchange{Exchange::amax, "all_reduce"};
  // It is compared as i64, where its top bit would be a sign.
  constexpr std::uint64_t kTopBit = 1ULL << 63;
  if (x.dtype() == DType::u64) return across(exchange, x ^ kTopBit) ^ kTopBit;
  if (!is_floating(x.dtype())) return across(exchange, x);
  // MPI's maximum may drop a NaN, so that travels as a flag.
  const Tensor is_nan = isnan(x);
  const Tensor both = across(exchange, stack({where(is_nan, 0, x), cast(is_nan, x.dtype())}));
  return where(both[1] > 0, std::numeric_limits<double>::quiet_NaN(), both[0]);
}

Tensor in_reverse_order(const Tensor& x) { return is_floating(x.dtype()) ? -x : ~x; }

/// Each rank fills its rows up to the most that any has.
Tensor gather_uneven(const Tensor& x) {
  const Exchange exchange{Exchange::all_gather, "all_gather"};
  const auto counts = across(exchange, tensor({x.size(0)})).to_vector<std::int64_t>();
  const auto [fewest, most] = std::ranges::minmax(counts);
  if (fewest == most) return across(exchange, x);
  std::vector<std::int64_t> amounts(2 * static_cast<std::size_t>(x.rank())), rows;
  amounts.back() = most - x.size(0);
  for (std::int64_t from = 0; from < world_size(); ++from) {
    for (std::int64_t row = 0; row < counts[from]; ++row) rows.push_back((from * most) + row);
  }
  return take(across(exchange, pad(x, amounts)), tensor(std::move(rows)));
}

}  // namespace

Tensor all_reduce(const Tensor& x, Reduction reduction) {
  if (reduction == Reduction::sum) return across({Exchange::sum, "all_reduce"}, as_terms(x));
  if (reduction == Reduction::mean) return mean_across("all_reduce", x);
  return reduction == Reduction::amax ? largest_across(x)
                                      : in_reverse_order(largest_across(in_reverse_order(x)));
}

Tensor broadcast(const Tensor& x, int root) {
  if (root < 0 || root >= world_size())
    fail("broadcast", "there is no rank {} among {}", root, world_size());
  return across({Exchange::broadcast, "broadcast", root}, x);
}

Tensor all_gather(const Tensor& x) {
  if (detail::is_recording() || !x.defined() || x.rank() == 0)
    return across({Exchange::all_gather, "all_gather"}, x);
  return gather_uneven(x);
}

Tensor reduce_scatter(const Tensor& x) {
  return across({Exchange::reduce_scatter, "reduce_scatter"}, as_terms(x));
}

Tensor batch_mean(const Tensor& x) { return weighted_mean("batch_mean", x); }

Tensor weighted_mean(const char* user, const Tensor& x) {
  const Tensor weight = job().weight;
  const Tensor mean = mean_across(user, where(weight > 0, cast(x, DType::f64), 0) * weight);
  return cast(mean, is_floating(x.dtype()) ? x.dtype() : DType::f32);
}

void weigh_loss(const Operand& count) {
  const Tensor own = count.number ? full({}, *count.number, DType::f64)
                                  : cast(stop_gradient(count.tensor), DType::f64);
  if (own.rank() != 0)
    fail("weigh_loss", "the count is {}, not a scalar", to_string(count.tensor.type()));
  const Tensor mean = mean_across("weigh_loss", own);
  job().weight.assign(where(mean > 0, own / mean, 0));
}

}  // namespace weft::dist
