#include <algorithm>

#include "core/util.h"
#include "plan/planner.h"

namespace weft::plan {
namespace {

Kernel as_results_stage(Kernel kernel) {
  auto conv = std::get<ir::Conv>(kernel.op);
  if (conv.role == ir::Conv::input_grad) conv = as_forward(conv, kernel.inputs[1].layout).value();
  kernel.op = Winograd{Winograd::results, {conv.window.padding[0], conv.window.padding[1]}};
  return kernel;
}

/// [36, rows, last axis]
View as_matrices(View view) {
  constexpr std::int64_t kCount = Winograd::kPatch * Winograd::kPatch;
  const std::int64_t columns = view.shape().back();
  view.layout = Layout::row_major({kCount, view.layout.numel() / (kCount * columns), columns});
  return view;
}

void add_stages(Draft& draft, Kernel results) {
  const View x = results.inputs[0], w = results.inputs[1];
  const Extents& y = results.outputs[0].shape();
  const auto transformed = [&](const Extents& sizes) {
    Extents shape{Winograd::kPatch, Winograd::kPatch};
    append(shape, sizes);
    return draft.add_temporary(DType::f32, Layout::row_major(shape));
  };
  const std::int64_t down = ceil_div(y[2], Winograd::kTile),
                     across = ceil_div(y[3], Winograd::kTile);
  const View weights = transformed({y[1], x.shape()[1]});
  const View patches = transformed({y[0], down, across, x.shape()[1]});
  const View products = transformed({y[0], down, across, y[1]});
  View factor = as_matrices(weights);
  factor.layout = factor.layout.with_axes({0, 2, 1});

  const auto padding = std::get<Winograd>(results.op).padding;
  const auto add = [&](Kernel stage) {
    draft.kernels.emplace_back(std::move(stage)).phase = results.phase;
  };
  add({Winograd{Winograd::weights}, {w}, {weights}});
  add({Winograd{Winograd::patches, padding}, {x}, {patches}});
  add({ir::Matmul{},
       {as_matrices(patches), factor},
       {as_matrices(products)},
       {{{Product{}, DType::f32}}, {0}}});
  results.inputs.push_back(products);
  draft.kernels.push_back(std::move(results));
}

}  // namespace

bool suits_winograd(const Kernel& kernel) {
  const auto* conv = std::get_if<ir::Conv>(&kernel.op);
  return conv != nullptr && kernel.inputs[0].dtype == DType::f32 && conv->groups == 1 &&
         conv->window.is_plain_3x3();
}

void use_winograd(Draft& draft, const Backend& backend) {
  for (Kernel& kernel : std::exchange(draft.kernels, {})) {
    // A weight gradient has no separate stages.
    if (suits_winograd(kernel) && std::get<ir::Conv>(kernel.op).role != ir::Conv::weight_grad &&
        backend.wants_winograd(kernel)) {
      add_stages(draft, as_results_stage(std::move(kernel)));
    } else {
      draft.kernels.push_back(std::move(kernel));
    }
  }
}

}  // namespace weft::plan
