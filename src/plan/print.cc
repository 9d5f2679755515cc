#include <map>

#include "core/error.h"
#include "core/quote.h"
#include "plan/plan.h"

namespace weft::plan {
namespace {

const char* buffer_name(const Storage& storage) {
  return std::array{"external", "arena", "thread"}.at(static_cast<std::size_t>(storage.place));
}

std::string describe(const View& view, const Plan& plan) {
  const Storage& storage = plan.storages[view.storage];
  return fmt::format(
      "{}[{}] at {}{}{}, element {}, strides [{}]{}", view.dtype, fmt::join(view.shape(), ", "),
      buffer_name(storage), storage.is_external() ? ' ' : '+', storage.position, view.layout.offset,
      fmt::join(view.layout.strides, ", "), view.cut == Cut::partial ? ", partial" : "");
}

std::string describe(const Kernel& kernel, const Plan& plan) {
  std::string text = fmt::format("  {}", title_of(kernel));
  for (const View& view : kernel.inputs) text += fmt::format("\n    in  {}", describe(view, plan));
  for (const View& view : kernel.outputs) text += fmt::format("\n    out {}", describe(view, plan));
  if (const auto* loop = std::get_if<Loop>(&kernel.op))
    text += fmt::format("\n    {} times {{\n{}}}", loop->steps, to_string(*loop->body));
  return text;
}

/// `offset` is in bytes from the start of the buffer, and an external's `number` is its place among
/// the inputs and outputs.
std::string to_json(const std::vector<View>& views, const Plan& plan) {
  return join(views, ",", [&](const View& view) {
    const Storage& storage = plan.storages[view.storage];
    const std::int64_t first = view.layout.offset * static_cast<std::int64_t>(size_of(view.dtype));
    return fmt::format(
        R"({{"buffer":"{}","number":{},"offset":{},"dtype":"{}","shape":[{}],"strides":[{}]}})",
        buffer_name(storage), storage.is_external() ? storage.position : 0,
        storage.is_external() ? first : storage.position + first, view.dtype,
        fmt::join(view.shape(), ","), fmt::join(view.layout.strides, ","));
  });
}

std::string to_json(const Kernel& kernel, const Plan& plan) {
  const auto* loop = std::get_if<Loop>(&kernel.op);
  return fmt::format(R"({{"op":"{}","title":"{}","inputs":[{}],"outputs":[{}],"body":{}}})",
                     ir::name_of(kernel.op), title_of(kernel), to_json(kernel.inputs, plan),
                     to_json(kernel.outputs, plan),
                     loop != nullptr ? to_json(*loop->body) : "null");
}

}  // namespace

std::string title_of(const Kernel& kernel) {
  std::string title = ir::name_of(kernel.op);
  constexpr std::array kNarrowings{"",     " bf16_weights", " bf16", " blocks_of_8", " blocks_of_4",
                                   " i16", " bytes"};
  title += kNarrowings.at(static_cast<std::size_t>(kernel.narrowing()));
  if (kernel.packing.is_planar) title += " planar";
  if (kernel.packing.tile > 0) title += fmt::format(" winograd{}", kernel.packing.tile);
  for (const Instruction& instruction : kernel.program.code) {
    if (!instruction.arguments.empty()) title += fmt::format(" {}", ir::name_of(instruction.op));
  }
  return title;
}

std::string profile_name(const Kernel& kernel) {
  const View& result = kernel.outputs[0];
  const std::string weights =
      ir::is<ir::Conv>(kernel.op)
          ? fmt::format(" by [{}]", fmt::join(kernel.inputs[1].shape(), ", "))
          : "";
  return fmt::format("{} {}[{}]{}", title_of(kernel), result.dtype, fmt::join(result.shape(), ", "),
                     weights);
}

std::string to_string(const Plan& plan) {
  std::string text = fmt::format("arena of {} bytes, and {} for each thread\n", plan.arena_bytes,
                                 plan.thread_bytes);
  for (const Step& step : plan.steps) {
    text += step.is_region()
                ? fmt::format("region of {} rows in {} slices\n", step.batch, step.slices)
                : "wave\n";
    for (const Kernel& kernel : step.kernels) text += fmt::format("{}\n", describe(kernel, plan));
  }
  return text;
}

std::string to_json(const Plan& plan) {
  const std::string steps = join(plan.steps, ",", [&](const Step& step) {
    return fmt::format(
        R"({{"slices":{},"kernels":[{}]}})", step.slices,
        join(step.kernels, ",", [&](const Kernel& kernel) { return to_json(kernel, plan); }));
  });
  return fmt::format(R"({{"arena_bytes":{},"thread_bytes":{},"steps":[{}]}})", plan.arena_bytes,
                     plan.thread_bytes, steps);
}

std::string to_dot(const Plan& plan) {
  std::string text = "digraph {\n  node [shape=box];\n";
  std::multimap<int, int> writers;
  int number = 0;
  for (const Step& step : plan.steps) {
    for (const Kernel& kernel : step.kernels) {
      text += fmt::format("  k{} [label={}];\n", ++number, dot_label(describe(kernel, plan)));
      for (const View& input : kernel.inputs) {
        for (auto [writer, end] = writers.equal_range(input.storage); writer != end; ++writer)
          text += fmt::format("  k{} -> k{};\n", writer->second, number);
      }
      for (const View& output : kernel.outputs) writers.emplace(output.storage, number);
    }
  }
  return text + "}\n";
}

}  // namespace weft::plan
