#include <weft/update.h>

#include "ir/scope.h"
#include "ops/promotion.h"
#include "ops/support.h"

namespace weft {
namespace {

Tensor setting(const char* noun, const Operand& given, DType dtype) {
  const bool must_be_whole = !is_floating(dtype) && is_floating(ops::dtype_alone(given));
  // A negative setting wraps in an unsigned dtype, so that beta = -1 subtracts.
  const DType exact = must_be_whole ? DType::f64 : is_floating(dtype) ? dtype : DType::i64;
  Tensor value = given.number ? ir::emit(ir::Constant{exact, encode(*given.number, exact), false})
                              : cast(given.tensor, exact);
  if (value.rank() != 0) fail("update", "{} must be a scalar, but is {}", noun, value.shape());
  if (must_be_whole)
    value = cast(ir::emit(ir::Check{Blame::current(), noun, {}}, {value}), DType::i64);
  return cast(value, dtype);
}

/// Moves x to where `other` was placed, if it was.
Tensor beside(const Tensor& x, const Tensor& other) {
  const ir::Device device = ir::Node::of(other).device;
  return device == nullptr || device == ir::Node::of(x).device
             ? x
             : ir::emit(ir::Identity{false, device}, {x});
}

/// share * x, where a share of 0 discards even NaN.
Tensor scaled_or_dropped(const Tensor& x, const Tensor& share) {
  return where(share == 0, 0, x * share);
}

Tensor updated(const Tensor& old, const Tensor& delta, const AddUpdateOptions& options) {
  const Blame op("add_update");
  ops::refuse_bool(old);
  if (is_floating(delta.dtype()) && !is_floating(old.dtype()))
    op.fail("cannot add {} to the variable {}; cast it first", delta.type(), old.type());
  const DType wide = ops::accumulation_dtype(old.dtype());
  const Tensor next = scaled_or_dropped(cast(old, wide), setting("alpha", options.alpha, wide)) +
                      broadcast_to(cast(beside(delta, old), wide), old.shape()) *
                          setting("beta", options.beta, wide) +
                      setting("bias", options.bias, wide);
  return where(setting("enabled", options.enabled, DType::f32) != 0, cast(next, old.dtype()), old);
}

}  // namespace

Tensor add_update(Variable& dest, Tensor delta, const AddUpdateOptions& options) {
  // Nothing here outlives the body, since a holder of the old value would keep it from its place.
  return transaction([&] {
    dest.assign(updated(dest, std::exchange(delta, {}), options));
    return std::vector{dest.value()};
  })[0];
}

void detail::copy_weights(const std::vector<NamedVariable>& to,
                          const std::vector<NamedVariable>& from,
                          const CopyWeightsOptions& options) {
  const Blame op("copy_weights");
  if (to.size() != from.size())
    op.fail("the modules have {} and {} variables", to.size(), from.size());
  const bool copies = options.tau.number && ops::to_double(*options.tau.number) == 1;
  transaction([&] {
    const std::vector<Tensor> sources = snapshot(from), targets = snapshot(to);
    for (std::size_t i = 0; i < to.size(); ++i) {
      const Tensor& old = targets[i];
      if (to[i].name != from[i].name || old.type() != sources[i].type())
        op.fail("\"{}\" is {}, but its source \"{}\" is {}", to[i].name, old.type(), from[i].name,
                sources[i].type());
      Tensor next = beside(sources[i], old);
      if (!copies && is_floating(old.dtype())) {
        const Tensor tau = setting("tau", options.tau, ops::accumulation_dtype(old.dtype()));
        next = scaled_or_dropped(ops::widened(next), tau) +
               scaled_or_dropped(ops::widened(old), 1 - tau);
      }
      to[i].variable.share().assign(cast(next, old.dtype()));
    }
    return std::vector<Tensor>();
  });
}

}  // namespace weft
