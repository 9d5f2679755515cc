#include "trees.h"

namespace weft::python {
namespace {

class Mapper {
 public:
  Mapper(OnLeaf on_leaf, OnBranch on_branch) : on_leaf_(on_leaf), on_branch_(on_branch) {}

  nb::object map(nb::handle tree, int depth = 0) const {
    const bool is_dict = nb::isinstance<nb::dict>(tree);
    if (!is_dict && !nb::isinstance<nb::tuple>(tree) && !nb::isinstance<nb::list>(tree))
      return on_leaf_(tree);
    if (depth == kDeepest) throw nb::value_error("this tuple, list or dict is nested too deeply");
    on_branch_(tree);
    return is_dict ? map_dict(tree, depth + 1) : map_sequence(tree, depth + 1);
  }

 private:
  static constexpr int kDeepest = 100;

  nb::object map_dict(nb::handle tree, int depth) const {
    const nb::object mapped = tree.attr("copy")();
    nb::list keys(tree);
    keys.sort();
    for (const nb::handle key : keys) {
      mapped[key] = map(tree[key], depth);
    }
    return mapped;
  }

  nb::object map_sequence(nb::handle tree, int depth) const {
    nb::list children;
    for (const nb::handle child : tree) children.append(map(child, depth));
    if (nb::isinstance<nb::list>(tree)) return children;
    const bool is_named = !PyTuple_CheckExact(tree.ptr()) && nb::hasattr(tree, "_make");
    return is_named ? tree.attr("_make")(children) : nb::tuple(children);
  }

  OnLeaf on_leaf_;
  OnBranch on_branch_;
};

nb::object map_tensors(nb::handle tree, detail::FunctionRef<Tensor(const Tensor&)> change,
                       Wrap wrap = as_tensor) {
  const auto on_leaf = [&](nb::handle leaf) {
    if (const std::optional<Tensor> x = from_python<Tensor>(leaf)) return wrap(change(*x));
    if (!nb::isinstance<Gradients>(leaf)) return nb::borrow(leaf);
    Gradients gradients = nb::cast<const Gradients&>(leaf);
    for (Gradients::Entry& entry : gradients) entry.gradient = change(entry.gradient);
    return nb::cast(std::move(gradients));
  };
  return map_leaves(tree, on_leaf, [](nb::handle) {});
}

}  // namespace

nb::object map_leaves(nb::handle tree, OnLeaf on_leaf, OnBranch on_branch) {
  return Mapper(on_leaf, on_branch).map(tree);
}

Split split_tree(nb::handle tree) {
  Split split;
  split.mould = map_tensors(tree, [&](const Tensor& x) {
    split.tensors.push_back(x);
    return Tensor();
  });
  return split;
}

nb::object with_tensors(nb::handle mould, std::span<const Tensor> tensors, Wrap wrap) {
  std::size_t next = 0;
  const auto take_next = [&](const Tensor&) {
    if (next == tensors.size()) throw nb::value_error("this tree has too many tensors");
    return tensors[next++];
  };
  return map_tensors(mould, take_next, wrap);
}

bool is_module(nb::handle object) {
  return nb::isinstance<Variable>(object) || nb::hasattr(object, "_variables");
}

std::vector<NamedVariable> variables_of(nb::handle module) {
  std::vector<NamedVariable> variables;
  for (const nb::handle entry : nb::module_::import_("weft").attr("named_variables")(module)) {
    variables.push_back(
        {nb::cast<std::string>(entry[0]), nb::cast<const Variable&>(entry[1]).share()});
  }
  return variables;
}

VariableList listed(std::vector<NamedVariable> variables) {
  VariableList list;
  for (auto& [name, variable] : variables) list.emplace_back(std::move(name), std::move(variable));
  return list;
}

void refuse_copies(nb::handle type) {
  const auto refuse = [](nb::handle self) {
    throw nb::type_error((type_name_of(self) +
                          " cannot be copied or pickled; use nn.clone(module, fresh) with a fresh "
                          "module like it, variable.clone(), or weft.save")
                             .c_str());
  };
  nb::cpp_function_def(refuse, nb::scope(type), nb::name("__reduce__"), nb::is_method(),
                       nb::sig("def __reduce__(self) -> typing.Never"));
}

nb::object through_tensors(nb::handle fn, detail::FunctionRef<std::vector<Tensor>(TensorsFn)> use) {
  nb::object mould;
  const auto tensors_of_fn = [&] {
    const WithGil held;
    Split result = split_tree(fn());
    mould = std::move(result.mould);
    return std::move(result.tensors);
  };
  const std::vector<Tensor> values = without_gil([&] { return use(tensors_of_fn); });
  return with_tensors(mould, values);
}

}  // namespace weft::python
