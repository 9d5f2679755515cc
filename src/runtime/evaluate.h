#pragma once

// Runs uncompiled code, through the same compiler as `compile`.

#include <vector>

#include "ir/scope.h"

namespace weft::runtime {

/// Computes the results and the written entries' values as one plan, and stores those in their
/// cells, all or none. Returns the results, evaluated. It takes its arguments for itself, because a
/// variable is updated in place only if nothing still refers to its old value.
std::vector<Tensor> evaluate(std::vector<Tensor> results,
                             std::vector<ir::Scope::Entry> entries = {});

}  // namespace weft::runtime
