#pragma once

#include <weft/graph.h>

#include <vector>

#include "ir/scope.h"
#include "plan/planner.h"

namespace weft::runtime {

/// Runs `body` on the Input nodes `arguments`, and returns all that it did as a trace.
ir::Trace record(std::vector<Tensor> arguments, Graph::Body body);

/// Pairs each written variable's input with its output.
std::vector<plan::Donation> donations_of(const ir::Trace& trace);

}  // namespace weft::runtime
