#include "backends/gpu/codegen/kernels.h"

namespace weft::gpu {

void generate_map(Routine& routine, const Kernel& kernel) {
  std::vector<View> views;
  kernel.for_each_view([&](const View& view) { views.push_back(view); });
  const std::vector<Layout> layouts =
      collapsed_together(views, kernel.outputs[0].layout.memory_order());
  Kernel flat = kernel;
  auto layout = layouts.begin();
  flat.for_each_view([&](View& view) { view.layout = *layout++; });

  Axes axes = axes_for(layouts[0].shape, "i");
  Place place{names_of(axes)};
  // Wide loads pay only once there are more elements than the device has threads.
  if (count_of(axes) >= routine.ample_threads() && routine.specializes &&
      axes.back().size % 4 == 0) {
    axes.back().size /= 4;
    place.at.back() += " * 4";
    place.lanes = 4;
    place.axis = static_cast<int>(axes.size()) - 1;
  }
  Writer w(routine);
  w.for_each(axes, [&] { w.run_program(flat, place); });
}

void generate_iota(Routine& routine, const Kernel& kernel) {
  Writer w(routine);
  w.for_each({{"i", kernel.outputs[0].layout.numel()}},
             [&] { w.store(kernel.outputs[0], "i", "i64(i)"); });
}

}  // namespace weft::gpu
