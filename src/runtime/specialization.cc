#include "runtime/specialization.h"

#include <algorithm>

#include "core/borrowed.h"
#include "ir/key.h"
#include "ir/print.h"
#include "ops/promotion.h"
#include "ops/support.h"
#include "runtime/devices.h"
#include "runtime/record.h"

namespace weft::runtime {
namespace {

ir::Trace trace_for(std::span<const Argument> arguments, Body body,
                    std::shared_ptr<const void>& mould) {
  std::vector<Tensor> inputs, stand_ins;
  for (const auto& [tensor, view, number] : arguments) {
    const bool is_number = !tensor.defined() && view == nullptr;
    inputs.push_back(tensor.defined() ? ir::input_like(tensor)
                                      : ir::input_like(is_number ? TensorType{number.dtype(), {}}
                                                                 : type_of(*view)));
    stand_ins.push_back(is_number ? ops::as_number_argument(inputs.back()) : inputs.back());
  }
  return record(std::move(inputs), [&](std::span<const Tensor>) {
    detail::Traced traced = body(stand_ins);
    mould = std::move(traced.mould);
    return std::move(traced.tensors);
  });
}

/// Equal for two traces that compute the same. A new trace has new callbacks, so those are left
/// out.
std::string fingerprint(const ir::Trace& trace) {
  ir::Key key;
  key.tells_callbacks_apart = false;
  key.add(trace.function);
  for (const ir::Trace::UsedVariable& variable : trace.variables) key.add(variable.cell.get());
  for (const Tensor& data : trace.captured) {
    for (const std::byte part : data.bytes()) key.add(part);
  }
  return key.bytes();
}

}  // namespace

Specialization::Specialization(std::span<const Argument> arguments,
                               std::optional<std::span<const MemoryView>> outputs, Body body,
                               const CompileOptions& options) {
  trace = trace_for(arguments, body, mould);
  for (const Tensor& output : trace.function.outputs) {
    if (output.shape().is_named())
      fail("compile", "the result {} has a named size that no argument gives", output.type());
  }
  plan::Interface interface = interface_of(trace, options);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].view != nullptr) note_layout(interface.input_layouts, i, *arguments[i].view);
  }
  if (outputs) {
    check_outputs("into", *outputs, std::span(trace.function.outputs).first(trace.result_count));
    interface.output_layouts = layouts_of(*outputs);
  }
  executable = prepare(trace.function, interface);
  if (options.check) return;
  // Calls need only the results' types, and the nodes would take as much memory as the plan.
  for (Tensor& output : trace.function.outputs) output = ir::input_like(output);
}

bool Specialization::is_stale() const {
  return std::ranges::any_of(trace.variables, [](const ir::Trace::UsedVariable& variable) {
    return variable.cell->generation != variable.generation;
  });
}

bool Specialization::guards_hold() const {
  return !is_stale() && std::ranges::all_of(trace.frozen_guards, &ir::FrozenGuard::holds);
}

void Specialization::check_ranges(std::span<const Argument> arguments) const {
  for (const auto& [input, dtype] : trace.range_guards) {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (ir::same_value(input, trace.function.inputs[i]))
        check_fits("compile", arguments[i].number, dtype);
    }
  }
}

void Specialization::check_unchanged(std::span<const Argument> arguments, Body body) const {
  std::shared_ptr<const void> unused_mould;
  const ir::Trace again = trace_for(arguments, body, unused_mould);
  const auto same_types = [](const Tensor& a, const Tensor& b) { return a.type() == b.type(); };
  // A variable with a new shape makes the call trace again anyway.
  const std::size_t count =
      arguments.size() + std::min(again.variables.size(), trace.variables.size());
  if (fingerprint(again) == fingerprint(trace)) return;
  if (std::ranges::equal(again.variables, trace.variables, {}, &ir::Trace::UsedVariable::cell,
                         &ir::Trace::UsedVariable::cell) &&
      !std::ranges::equal(std::span(again.function.inputs).first(count),
                          std::span(trace.function.inputs).first(count), same_types))
    return;
  fail("compile",
       "tracing again gives a different function, so a captured C++ value or tensor has changed. "
       "Pass it as an argument, or keep it in a Variable. The function was\n{}and is now\n{}",
       ir::to_string(trace.function), ir::to_string(again.function));
}

}  // namespace weft::runtime
