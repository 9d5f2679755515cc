#include "backends/cpu/backend.h"

#include <bit>

#include "backends/cpu/epilogue.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/vector_loops.h"
#include "backends/reference/backend.h"
#include "core/error.h"
#include "core/os.h"

namespace weft::cpu {
namespace {

using plan::Orders;

Orders orders_for_matmul(const Kernel& kernel) {
  // A small right operand is turned once, where each slice of the batch would do so again.
  constexpr int64_t kRowsToShareACopy = 12;
  const plan::View& b = kernel.inputs[1];
  const bool turned = b.layout.rank() == 2 && b.shape()[1] > 1 && b.layout.strides[1] != 1;
  if (!turned || b.bytes() > os::l2_bytes() / 4 || kernel.inputs[0].shape()[0] < kRowsToShareACopy)
    return {};
  return {{std::nullopt, row_major_order(2)}, {}};
}

/// Whatever a product runs across, channels or filters, is innermost.
Orders orders_for_conv(const ir::Conv& conv) {
  const AxisOrder channels_last = channels_last_order(conv.window.rank() + 2);
  AxisOrder filters_last = channels_last;
  std::ranges::rotate(filters_last, filters_last.begin() + 1);
  // clang-format off
  switch (conv.role) {
    case ir::Conv::forward: return {{std::nullopt, filters_last}, channels_last};
    case ir::Conv::input_grad: return {{std::nullopt, channels_last}, channels_last};
    case ir::Conv::weight_grad: break;
  }
  // clang-format on
  return {{std::nullopt, channels_last}, filters_last};
}

Orders all_in(const Kernel& kernel, AxisOrder (*order)(int rank)) {
  Orders orders;
  for (const plan::View& input : kernel.inputs)
    orders.inputs.emplace_back(order(input.layout.rank()));
  return orders;
}

Runnable prepare_kernel(const Kernel& kernel) {
  using Prepare = Runnable (*)(const Kernel&);
  const auto for_f32 = [&](Prepare prepare) {
    return kernel.outputs[0].dtype == DType::f32 ? prepare : reference::prepare_kernel;
  };
  const Overloaded choose{
      [](const plan::Map&) { return &prepare_map; },
      [](const ir::Gather&) { return &prepare_gather; },
      [](const ir::Iota&) { return &prepare_iota; },
      [&](const ir::Reduce&) { return for_f32(prepare_reduce); },
      [&](const ir::Matmul&) { return for_f32(prepare_matmul); },
      [&](const ir::Conv&) { return for_f32(prepare_conv); },
      [&](const OneOf<ir::MaxPool, ir::Unpool> auto&) { return for_f32(prepare_pooling); },
      [&](const ir::ScatterAdd&) { return for_f32(prepare_scatter_add); },
      [](const ir::Fused&) { return &prepare_cross_entropy; },
  };
  return std::visit(choose, kernel.op)(kernel);
}

class Cpu final : public plan::Backend {
 public:
  std::string name() const override { return "cpu"; }
  std::string features() const override {
    return fmt::format("{}, {} KB of L2", vector_loops().target_name, os::l2_bytes() >> 10);
  }

  passes::Target target() const override {
    const auto implements = [](const ir::Fused& op, DType dtype) {
      return dtype == DType::f32 &&
             (op.kind == ir::Fused::cross_entropy || op.kind == ir::Fused::cross_entropy_grad);
    };
    return {.implements = implements, .pads_separately = true};
  }

  int64_t cache_bytes() const override { return os::l2_bytes(); }

  Orders orders_for(const Kernel& kernel) const override {
    if (!kernel.is_product() && !ir::is<ir::MaxPool, ir::Unpool>(kernel.op))
      return all_in(kernel, row_major_order);
    if (kernel.inputs[0].dtype != DType::f32) return {};
    if (ir::is<ir::Matmul>(kernel.op)) return orders_for_matmul(kernel);
    if (const auto* conv = std::get_if<ir::Conv>(&kernel.op)) return orders_for_conv(*conv);
    Orders orders = all_in(kernel, channels_last_order);
    orders.output = orders.inputs[0];
    return orders;
  }

  bool takes_epilogue(const Kernel& kernel) const override {
    return match_epilogue(kernel).has_value();
  }

  std::unique_ptr<plan::Executable> prepare(const plan::Plan& plan) const override {
    return host::prepare(plan, prepare_kernel);
  }
};

}  // namespace

int64_t tasks_for(const Kernel& kernel) {
  constexpr double kMostTasks = 256;
  if (kernel.outputs[0].cut != plan::Cut::none) return 1;
  return static_cast<int64_t>(std::bit_floor(static_cast<std::uint64_t>(
      std::clamp(kernel.cost() / plan::kWorthAThread, 1.0, kMostTasks))));
}

const plan::Backend& backend() {
  static const auto* const instance = new Cpu;
  return *instance;
}

}  // namespace weft::cpu
