#pragma once

// What can be done to a whole module, or to any part of one.

#include <weft/module.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace weft::detail {

void take_over(std::vector<NamedVariable> to, const std::vector<NamedVariable>& from);
void convert(std::vector<NamedVariable> variables, DType dtype);
void convert(std::vector<NamedVariable> variables, const std::string& device);
std::string summary(const std::vector<NamedVariable>& variables);

}  // namespace weft::detail

namespace weft::nn {

/// Optimizers and `grad` then pass over its variables. A batch norm's statistics follow the mode.
/// Thawing leaves out the variables that were made frozen.
template <class Module>
void freeze(Module& module, bool frozen = true) {
  for (auto& [name, variable] : named_variables(module)) {
    if (frozen || !variable.is_buffer()) variable.set_frozen(frozen);
  }
}

/// A module with its own copy of each variable. C++ cannot list a struct's other members, so it is
/// first made afresh, from the arguments that the original's constructor had, or from a new module
/// like it. Those members come from there, and not from the original.
template <class Module, class... Arguments>
Module clone(const Module& module, Arguments&&... arguments) {
  auto copy = Module(std::forward<Arguments>(arguments)...);
  detail::take_over(named_variables(copy), named_variables(module));
  return copy;
}

/// Converts each floating variable. Do this before making an optimizer, whose state follows it.
template <class Module>
void to(Module& module, DType dtype) {
  detail::convert(named_variables(module), dtype);
}

/// Moves each variable to a device. What is made from them is computed there too.
template <class Module>
void to(Module& module, const std::string& device) {
  detail::convert(named_variables(module), device);
}

/// A table of the variables, and their totals.
template <class Module>
std::string summary(const Module& module) {
  return detail::summary(named_variables(module));
}

}  // namespace weft::nn
