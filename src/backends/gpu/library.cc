#include "backends/gpu/library.h"

#include <weft/device.h>

#include <algorithm>

#include "core/util.h"
#include "plan/epilogue.h"

namespace weft::gpu {
namespace {

using plan::Kernel;
using plan::View;

/// In multiply-adds. Small products are quicker with their whole epilogue in one generated kernel.
bool is_worth_a_library(const Kernel& kernel) {
  constexpr double kWithTensorCores = 1 << 26, kWithout = 1LL << 31;
  const DType dtype = kernel.inputs[0].dtype;
  return is_floating(dtype) &&
         kernel.cost() >= (dtype != DType::f32 || allows_tf32() ? kWithTensorCores : kWithout);
}

std::optional<Action> plan_call(const LibraryProduct& product, const std::optional<View>& bias,
                                Routine& routine, Driver& driver) {
  std::vector<View> operands{product.kernel.inputs[0], product.kernel.inputs[1]};
  if (bias) operands.push_back(*bias);
  const View& output = operands.emplace_back(product.kernel.outputs[0]);
  const auto is_aligned = [&](const View& view) { return routine.is_aligned(view); };
  if (routine.is_guarded(output) || !std::ranges::all_of(operands, is_aligned)) return std::nullopt;
  Action action{.shader = {}, .call = driver.plan_call(product)};
  if (!action.call) return std::nullopt;
  operands.push_back(
      routine.temporary(DType::u8, Layout::row_major({action.call->workspace_bytes()})));
  action.shader.arguments = map_each(operands, argument_for);
  return action;
}

/// The kernel's program as a map, which reads the product from memory.
Kernel epilogue_of(Kernel kernel, const View& product) {
  kernel.op = plan::Map{};
  kernel.inputs[0] = kernel.inputs[1] = product;
  for (plan::Instruction& step : kernel.program.code) {
    if (ir::is<plan::Product>(step.op)) step.op = plan::Load{0};
  }
  return kernel;
}

}  // namespace

std::optional<Action> give_to_library(const Kernel& kernel, Routine& routine, Driver& driver) {
  if (!kernel.is_product() || !is_worth_a_library(kernel)) return std::nullopt;
  const auto epilogue = plan::match_epilogue(kernel);
  if (epilogue && !epilogue->addend && !epilogue->ceiling && epilogue->curve == plan::Curve::none &&
      !epilogue->gate) {
    const auto bias = epilogue->bias ? std::optional(kernel.inputs[*epilogue->bias]) : std::nullopt;
    if (auto call = plan_call({kernel, bias.has_value(), epilogue->relu, allows_tf32()}, bias,
                              routine, driver))
      return call;
  }

  const std::int64_t scratch_before = routine.scratch_bytes;
  const Layout& output = kernel.outputs[0].layout;
  const AxisOrder order =
      (ir::is<ir::Conv>(kernel.op) ? channels_last_order : row_major_order)(output.rank());
  Kernel bare = kernel;
  bare.outputs = {routine.temporary(kernel.inputs[0].dtype, Layout::dense(output.shape, order))};
  std::optional<Action> call =
      plan_call({.kernel = bare, .allows_tf32 = allows_tf32()}, std::nullopt, routine, driver);
  if (call) {
    routine.generate(epilogue_of(kernel, bare.outputs[0]));
  } else {
    routine.scratch_bytes = scratch_before;
  }
  return call;
}

}  // namespace weft::gpu
