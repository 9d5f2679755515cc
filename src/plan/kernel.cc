#include "plan/kernel.h"

#include "core/util.h"

namespace weft::plan {

double Kernel::cost() const {
  constexpr double kPerElementTouched = 8, kPerInstruction = 2;
  const auto count = [](const View& view) { return static_cast<double>(view.layout.numel()); };
  const Overloaded costs{
      [&](const ir::Matmul&) {
        return count(outputs[0]) * static_cast<double>(inputs[0].shape().back());
      },
      [&](const ir::Conv& conv) {
        const View& filters = conv.role == ir::Conv::weight_grad ? outputs[0] : inputs[1];
        const View& y = conv.role == ir::Conv::forward
                            ? outputs[0]
                            : inputs[conv.role == ir::Conv::input_grad ? 0 : 1];
        return count(y) * count(filters) / static_cast<double>(filters.shape()[0]);
      },
      [&](const ir::Gather&) { return 2 * kPerElementTouched * count(outputs[0]); },
      [&](const auto&) {
        double total = 0;
        for_each_view([&](const View& view) {
          total += kPerElementTouched * static_cast<double>(view.layout.distinct_elements());
        });
        const View& space = inputs.empty() ? outputs[0] : inputs[0];
        return total + (kPerInstruction * count(space) * static_cast<double>(program.code.size()));
      },
  };
  return std::visit(costs, op);
}

Program load_only(DType dtype) { return {{{Load{0}, dtype}}, {0}}; }

Kernel copy_kernel(const View& from, const View& to) {
  return {Map{}, {from}, {to}, load_only(from.dtype)};
}

}  // namespace weft::plan
