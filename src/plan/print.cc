#include "core/error.h"
#include "plan/plan.h"

namespace weft::plan {
namespace {

std::string describe(const View& view, const Storage& storage) {
  constexpr std::array kPlaces{"external ", "arena+", "thread+"};
  return fmt::format(
      "{}[{}] at {}{}, element {}, strides [{}]{}", view.dtype, fmt::join(view.shape(), ", "),
      kPlaces.at(static_cast<std::size_t>(storage.place)), storage.position, view.layout.offset,
      fmt::join(view.layout.strides, ", "), view.cut == Cut::partial ? ", partial" : "");
}

std::string describe(const Kernel& kernel, const Plan& plan) {
  std::string text = fmt::format("  {}", ir::name_of(kernel.op));
  for (const Instruction& instruction : kernel.program.code) {
    if (!instruction.arguments.empty()) text += fmt::format(" {}", ir::name_of(instruction.op));
  }
  for (const View& view : kernel.inputs)
    text += "\n    in  " + describe(view, plan.storages[view.storage]);
  for (const View& view : kernel.outputs)
    text += "\n    out " + describe(view, plan.storages[view.storage]);
  return text + '\n';
}

}  // namespace

std::string to_string(const Plan& plan) {
  std::string text = fmt::format("arena of {} bytes, and {} for each thread\n", plan.arena_bytes,
                                 plan.thread_bytes);
  for (const Step& step : plan.steps) {
    text += step.is_region()
                ? fmt::format("region of {} rows in {} slices\n", step.batch, step.slices)
                : "wave\n";
    for (const Kernel& kernel : step.kernels) text += describe(kernel, plan);
  }
  return text;
}

}  // namespace weft::plan
