#include "ir/scope.h"
#include "ops/support.h"

namespace weft {

Tensor callback(const Tensor& x, std::function<void(const Tensor&)> fn) {
  if (!x.defined() || !fn) fail("callback", "the tensor is undefined, or the function is empty");
  if (!ir::Scope::tracing()) {
    fn(x);
    return x;
  }
  const ir::Callback call{std::make_shared<std::function<void(const Tensor&)>>(std::move(fn))};
  ir::Scope::write(ir::effects_cell(), ir::emit(call, {x, ir::Scope::read(ir::effects_cell())}));
  return x;
}

Tensor after(const Tensor& x, const Tensor& other) {
  const Blame op("after");
  if (!other.defined()) op.fail("the tensor to wait for is undefined");
  return ir::emit(ir::Identity{false}, {x, other});
}

Tensor stop_gradient(const Tensor& x) {
  const Blame op("stop_gradient");
  return ir::emit(ir::Identity{true}, {x});
}

std::shared_ptr<void> detail::open_checkpoint() {
  return std::make_shared<ir::InPhase>(ir::new_checkpoint_phase());
}

Tensor detail::with_backward(const Tensor& result, const std::vector<Tensor>& inputs,
                             Backward backward) {
  std::vector<Tensor> operands{result};
  append(operands, inputs);
  return ir::emit(ir::Custom{std::make_shared<Backward>(std::move(backward))}, std::move(operands));
}

}  // namespace weft
