#pragma once

// What the two programs that run the case table share: choosing cases, and handing them to Python.

#include <weft/io.h>

#include <string>
#include <vector>

#include "harness.h"
#include "support/trial.h"

namespace bench {

/// Adds the positional arguments that `is_chosen` takes.
void add_filters(CLI::App& app, std::vector<std::string>& filters);
/// Whether there are no filters, or the name has every word of one. "conv*" matches "conv2d".
bool is_chosen(const std::string& name, const std::vector<std::string>& filters);

/// Puts a trial's tensors in `tensors`, under names that start with `key`, and describes the rest.
/// trials.py reads both.
Json export_trial(const weft::test::Trial& trial, const weft::test::Tensors& results,
                  const std::string& key, weft::TensorMap& tensors);

}  // namespace bench
