#pragma once

#include <weft/graph.h>

#include <vector>

#include "ir/scope.h"
#include "plan/planner.h"

namespace weft::runtime {

/// Runs `body` on the Input nodes `arguments`, and returns all that it did as a trace.
ir::Trace record(std::vector<Tensor> arguments, Graph::Body body);

/// Pairs each written variable's input with its output.
std::vector<plan::Donation> writes_of(const ir::Trace& trace);
/// The inputs that are variables which the trace only reads, or data that it has captured.
std::map<int, const void*> steady_inputs_of(const ir::Trace& trace);
plan::Interface interface_of(const ir::Trace& trace, const CompileOptions& options);
/// The trace's function for arguments of these types, which give any named sizes their numbers.
ir::Function with_arguments(const ir::Trace& trace, const std::vector<TensorType>& types);
/// Says how a view lies, unless that is row-major.
void note_layout(std::map<int, Layout>& layouts, std::size_t number, const MemoryView& view);
std::map<int, Layout> layouts_of(std::span<const MemoryView> views);
/// Refuses outputs that do not fit a function's results.
void check_outputs(std::string_view op, std::span<const MemoryView> outputs,
                   std::span<const Tensor> results);

}  // namespace weft::runtime
