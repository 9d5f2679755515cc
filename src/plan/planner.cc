#include "plan/planner.h"

#include <weft/device.h>

#include "core/util.h"
#include "ir/print.h"

namespace weft::plan {

namespace {

std::vector<Parameter> parameters(const std::vector<Tensor>& tensors,
                                  const std::map<int, Layout>& layouts) {
  std::vector<Parameter> all = map_each(tensors, [](const Tensor& x) {
    return Parameter{x.dtype(), Layout::row_major(x.shape().sizes())};
  });
  for (const auto& [number, layout] : layouts) all[number].layout = layout;
  return all;
}

Draft draft_of(const ir::Function& function, const Interface& interface, const Backend& backend) {
  const ir::Unlogged unlogged;
  const passes::Target target = backend.target();
  const auto steady =
      map_each(interface.steady_inputs, [](const auto& input) { return input.first; });
  Draft draft = lower(passes::run_pipeline(function, target, steady), interface, backend);
  draft.inputs = parameters(function.inputs, interface.input_layouts);
  draft.outputs = parameters(function.outputs, interface.output_layouts);
  if (!target.optimizes) return draft;
  fuse(draft, backend);
  if (allows_winograd()) use_winograd(draft, backend);
  return draft;
}

}  // namespace

Plan plan_of(Draft draft, const Backend& backend, std::optional<std::uint64_t> memory_budget) {
  overlap_exchanges(draft);
  const std::size_t before_writes = order_writes(draft);
  Plan plan;
  plan.steps = schedule(draft, before_writes, backend.cache_bytes());
  plan.inputs = std::move(draft.inputs);
  plan.outputs = std::move(draft.outputs);
  plan.storages = std::move(draft.storages);
  return fit_in_memory(std::move(plan), memory_budget);
}

View Draft::add_temporary(DType dtype, Layout dense_layout) {
  View view{static_cast<int>(storages.size()), dtype, std::move(dense_layout)};
  storages.push_back({view.bytes()});
  return view;
}

Plan make_plan(const ir::Function& function, const Interface& interface, const Backend& backend) {
  return plan_of(draft_of(function, interface, backend), backend, interface.memory_budget);
}

SplitPlan make_split_plan(const ir::Function& function, const Interface& interface,
                          const Backend& backend) {
  Draft draft = draft_of(function, interface, backend);
  // A GPU compiles one plan's kernels side by side.
  std::vector<Preparation> preparations = hoist(draft, interface, !backend.is_on_host());
  return {plan_of(std::move(draft), backend, interface.memory_budget), std::move(preparations)};
}

}  // namespace weft::plan
