#include "backends/gpu/codegen/generate.h"

#include <algorithm>

#include "backends/gpu/codegen/kernels.h"

namespace weft::gpu {
namespace {

/// The largest count or distance that an index may have to hold.
int64_t reach_of(const Kernel& kernel) {
  int64_t reach = 0;
  kernel.for_each_view([&](const View& view) {
    const auto [low, high] = view.layout.bounds();
    reach = std::max({reach, view.layout.numel(), high - low});
  });
  return reach;
}

}  // namespace

void Routine::generate(const Kernel& kernel) {
  constexpr int64_t kWorthSpecializing = 4096, kMostForNarrowIndices = int64_t{1} << 30;
  specializes = reach_of(kernel) >= kWorthSpecializing;
  needs_wide_indices = reach_of(kernel) > kMostForNarrowIndices;
  using Generate = void (*)(Routine&, const Kernel&);
  const Overloaded choose{
      [](const plan::Map&) { return &generate_map; },
      [](const ir::Iota&) { return &generate_iota; },
      [](const ir::Reduce&) { return &generate_reduce; },
      [](const ir::Cumulate&) { return &generate_cumulate; },
      [](const ir::Sort&) { return &generate_sort; },
      [](const OneOf<ir::Matmul, ir::Conv> auto&) { return &generate_product; },
      [](const plan::Winograd&) { return &generate_winograd; },
      [](const ir::MaxPool&) { return &generate_max_pool; },
      [](const ir::Unpool&) { return &generate_unpool; },
      [](const ir::Gather&) { return &generate_gather; },
      [](const ir::Scatter&) { return &generate_scatter; },
      [](const ir::Check&) { return &generate_check; },
      [](const ir::Fused& op) {
        if (op.kind == ir::Fused::attention) return &generate_attention;
        return op.is_recurrent() ? &generate_recurrence : &generate_rows;
      },
      // The host runs the first three, and a GPU asks for no packing.
      [](const OneOf<ir::Callback, plan::Exchange, plan::Loop, plan::Pack> auto&) {
        return Generate{};
      },
  };
  std::visit(choose, kernel.op)(*this, kernel);
}

View Routine::temporary(DType dtype, Layout dense_layout) {
  View view{kScratch, dtype, std::move(dense_layout)};
  view.layout.offset = scratch_bytes / bytes_of(dtype);
  scratch_bytes += round_up(view.bytes(), kScratchAlignment);
  return view;
}

bool Routine::is_aligned(const View& view) const {
  return (view.storage == kScratch || storages_[view.storage].aligned) &&
         argument_for(view).value % kVectorBytes == 0;
}

bool Routine::is_guarded(const View& view) const {
  return view.storage != kScratch && storages_[view.storage].guarded;
}

bool implements(const ir::Fused& op, std::span<const Tensor> inputs) {
  if (inputs[0].dtype() != DType::f32 || op.zeros_if_nan) return false;
  if (op.kind == ir::Fused::attention) return suits_attention_kernel(inputs);
  return op.is_recurrent() ? suits_recurrence_kernel(inputs)
                           : suits_row_kernel(op, inputs[0].shape());
}

}  // namespace weft::gpu
