#include "plan/slicing.h"

#include <algorithm>
#include <bit>

#include "core/util.h"

namespace weft::plan {
namespace {

/// The share of the cache that one kernel's weights, or its partial result, may take.
constexpr std::int64_t kSharedPart = 4;
/// Shorter reductions are left until after the region, since partial results would save nothing.
constexpr std::int64_t kShortestPartialReduction = 256;

/// A power of two divides evenly among the usual numbers of cores.
constexpr std::int64_t kUsualSlices = 16;
constexpr std::int64_t kMostSlicesWithPartials = 64;
/// A matrix product loads each weight once for this many rows.
constexpr std::int64_t kRowsForAMatmul = 6;

bool has_partial_result(const Kernel& kernel) { return kernel.outputs[0].cut == Cut::partial; }

}  // namespace

std::int64_t leading_size(const Kernel& kernel) {
  const View& first = kernel.inputs.empty() ? kernel.outputs[0] : kernel.inputs[0];
  return first.shape().empty() ? 0 : first.shape()[0];
}

std::optional<Kernel> cut_along_batch(Kernel kernel, std::int64_t cache_bytes) {
  kernel.for_each_view([](View& view) { view.cut = Cut::rows; });
  if (reads_blocks(kernel.narrowing())) return std::nullopt;
  if (kernel.narrowing() == ir::Narrowing::bytes) kernel.inputs[2].cut = Cut::none;
  const auto keep_whole = [&](View& view, Cut cut) {
    view.cut = cut;
    return view.bytes() <= cache_bytes / kSharedPart;
  };
  const auto leave_partial = [&] {
    // Narrower floats would round each partial result.
    return kernel.outputs[0].dtype >= DType::f32 && keep_whole(kernel.outputs[0], Cut::partial);
  };
  const Overloaded can_cut{
      [](const OneOf<Map, ir::Iota, ir::MaxPool, ir::Unpool> auto&) { return true; },
      [](const OneOf<ir::Scatter, ir::Check, ir::Callback, Exchange, Winograd, Pack, Loop> auto&) {
        return false;
      },
      [](const OneOf<ir::Cumulate, ir::Sort> auto& op) { return op.axis != 0; },
      [&](const ir::Gather& op) {
        if (!op.indexing.per_element) kernel.inputs[1].cut = Cut::none;
        return op.indexing.axis != 0;
      },
      [&](const ir::Fused& op) {
        if (op.kind == ir::Fused::cross_entropy || op.kind == ir::Fused::cross_entropy_grad)
          return true;
        if (op.kind == ir::Fused::gelu_grad) return kernel.inputs[0].layout.memory_order()[0] == 0;
        for (std::size_t i = 1; i < kernel.inputs.size(); ++i) kernel.inputs[i].cut = Cut::none;
        if (op.kind == ir::Fused::layer_norm_grad || op.kind == ir::Fused::rms_norm_grad)
          kernel.inputs[3].cut = Cut::rows;
        return op.axis != 0;
      },
      [&](const ir::Reduce& op) {
        const std::int64_t length =
            kernel.inputs[0].layout.numel() / kernel.outputs[0].layout.numel();
        return !op.reduces(0) || (length >= kShortestPartialReduction && leave_partial());
      },
      [&](const ir::Matmul&) {
        return kernel.inputs[1].layout.rank() > 2 || keep_whole(kernel.inputs[1], Cut::none);
      },
      [&](const ir::Conv& op) {
        if (kernel.packing.tile > 0) return false;  // It keeps its own blocks in the cache.
        if (op.role != ir::Conv::weight_grad) return keep_whole(kernel.inputs[1], Cut::none);
        return kernel.program.code.size() == 1 && leave_partial();
      },
  };
  if (leading_size(kernel) == 0 || !std::visit(can_cut, kernel.op)) return std::nullopt;
  return kernel;
}

bool keeps_to_its_rows(const View& view, const Storage& storage) {
  if (view.cut != Cut::rows) return false;
  const std::int64_t row_length = view.layout.strides[0];
  Layout first_row = view.layout;
  first_row.shape[0] = 1;
  return storage.bytes > 0 &&
         row_length * view.shape()[0] * static_cast<std::int64_t>(size_of(view.dtype)) ==
             storage.bytes &&
         first_row.bounds().second < row_length;
}

std::int64_t count_slices(const std::vector<Kernel>& kernels, std::int64_t cache_bytes) {
  const bool has_partials = std::ranges::any_of(kernels, has_partial_result);
  if (kernels.size() == 1 && !has_partials) return 0;
  double cost = 0, matmul_cost = 0;
  std::int64_t bytes = 0;
  for (const Kernel& kernel : kernels) {
    cost += kernel.cost();
    if (ir::is<ir::Matmul>(kernel.op) && kernel.inputs[1].cut == Cut::none)
      matmul_cost += kernel.cost();
    for (const View& output : kernel.outputs) bytes += output.cut == Cut::rows ? output.bytes() : 0;
  }
  const auto worthwhile =
      static_cast<std::uint64_t>(std::min<double>(cost / (2 * kWorthAThread), kUsualSlices));
  std::int64_t slices =
      std::max(std::bit_floor(worthwhile), std::bit_ceil<std::uint64_t>(bytes / cache_bytes));
  if (has_partials) slices = std::min(slices, kMostSlicesWithPartials);
  const std::int64_t batch = leading_size(kernels[0]);
  if (2 * matmul_cost < cost) return std::min(slices, batch);
  return std::min<std::int64_t>(slices, std::bit_floor<std::uint64_t>(batch / kRowsForAMatmul));
}

Kernel with_rows(Kernel kernel, std::int64_t rows) {
  kernel.for_each_view([&](View& view) {
    if (view.cut == Cut::rows) view.layout.shape[0] = rows;
  });
  return kernel;
}

}  // namespace weft::plan
