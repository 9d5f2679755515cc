#pragma once

// Trees are tuples, lists, dicts and Gradients, with tensors at the leaves. A dict is walked in the
// order of its sorted keys, so that two with the same keys line up.

#include <span>
#include <vector>

#include "arrays.h"
#include "casters.h"

namespace weft::python {

/// A tree's tensors, and the rest of it.
struct Split {
  std::vector<Tensor> tensors;
  nb::object mould;
};

/// Variables are read, and arrays copied. Other leaves stay in the mould.
Split split_tree(nb::handle tree);
using Wrap = nb::object (*)(const Tensor&);
nb::object with_tensors(nb::handle mould, std::span<const Tensor> tensors, Wrap wrap = as_tensor);

/// The same tree with new leaves. `on_branch` sees each tuple, list and dict.
using OnLeaf = detail::FunctionRef<nb::object(nb::handle leaf)>;
using OnBranch = detail::FunctionRef<void(nb::handle branch)>;
nb::object map_leaves(nb::handle tree, OnLeaf on_leaf, OnBranch on_branch);

/// Whether it is a variable, or anything that lists variables: a layer or an optimizer, say.
bool is_module(nb::handle object);
/// Those of a module, or of a tree of them.
std::vector<NamedVariable> variables_of(nb::handle module);

/// Names and handles, as Python gets them.
using VariableList = std::vector<std::pair<std::string, Variable>>;
VariableList listed(std::vector<NamedVariable> variables);

/// Makes `copy.deepcopy` and `pickle` say what to use instead.
void refuse_copies(nb::handle type);

/// Binds a class that has WEFT_FIELDS, so that `variables_of` can see into it.
template <class Module>
nb::class_<Module> bind_module(nb::handle scope, const char* name, const auto&... annotations) {
  nb::class_<Module> bound(scope, name, annotations...);
  bound.def("_variables", [](const Module& self) { return listed(named_variables(self)); });
  refuse_copies(bound);
  return bound;
}

/// Hands `use` a C++ function that gives the tensors of `fn()`. `use` runs without the GIL, and
/// returns their values, which come back in the form that `fn` gave.
using TensorsFn = detail::FunctionRef<std::vector<Tensor>()>;
nb::object through_tensors(nb::handle fn, detail::FunctionRef<std::vector<Tensor>(TensorsFn)> use);

}  // namespace weft::python
