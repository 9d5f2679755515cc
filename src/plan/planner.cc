#include "plan/planner.h"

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

}  // namespace

View Draft::add_temporary(DType dtype, Layout dense_layout) {
  View view{static_cast<int>(storages.size()), dtype, std::move(dense_layout)};
  storages.push_back({view.bytes()});
  return view;
}

Plan make_plan(const ir::Function& function, const Interface& interface, const Backend& backend) {
  const ir::Unlogged unlogged;
  const passes::Target target = backend.target();
  Draft draft = lower(passes::run_pipeline(function, target), interface, backend);
  if (target.optimizes) fuse(draft, backend);
  const std::size_t before_writes = order_writes(draft);
  Plan plan;
  plan.inputs = parameters(function.inputs, interface.input_layouts);
  plan.outputs = parameters(function.outputs, interface.output_layouts);
  plan.steps = schedule(draft, before_writes, backend.cache_bytes());
  plan.storages = std::move(draft.storages);
  lay_out_memory(plan);
  return plan;
}

}  // namespace weft::plan
