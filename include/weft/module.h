#pragma once

#include <weft/detail/tree.h>
#include <weft/variable.h>

#include <string>
#include <string_view>
#include <tuple>
#include <vector>

/// Lists a struct's variables, tensors and sub-modules, after their declarations. That is all it
/// takes to make a module, or a struct that `compile` and `grad` can look inside.
#define WEFT_FIELDS(...)                                     \
  auto weft_fields() { return std::tie(__VA_ARGS__); }       \
  auto weft_fields() const { return std::tie(__VA_ARGS__); } \
  static constexpr const char* weft_field_names() { return #__VA_ARGS__; }

namespace weft {

/// A handle to one of a module's variables, under PyTorch's name for it, such as "conv1.weight".
struct NamedVariable {
  std::string name;
  Variable variable;
};

/// The variables' values at one instant, even while another thread trains them.
std::vector<Tensor> snapshot(const std::vector<NamedVariable>& variables);

namespace detail {

/// `path` extended by entry `index` of the comma-separated `names`, or by the index if none.
std::string child_path(const std::string& path, std::string_view names, std::size_t index);

template <class T>
void collect_variables(const T& tree, const std::string& path, std::vector<NamedVariable>& found) {
  if constexpr (Is<T, Variable>) {
    found.push_back({path, tree.share()});
  } else if constexpr (Is<T, NamedVariable>) {
    found.push_back({tree.name, tree.variable.share()});
  } else if constexpr (requires { T::kNamesItsVariables; }) {
    const auto fields = tree.weft_fields();
    for (const auto& [name, variable] : std::get<0>(fields))
      found.push_back({(path.empty() ? "" : path + '.') + name, variable.share()});
  } else if constexpr (Optional<T>) {
    if (tree) collect_variables(*tree, path, found);
  } else if constexpr (Branch<const T>) {
    std::string_view names;
    if constexpr (HasFields<const T>) names = T::weft_field_names();
    std::size_t index = 0;
    for_each_child(tree, [&](const auto& child) {
      collect_variables(child, child_path(path, names, index++), found);
    });
  } else {
    static_assert(Is<T, Tensor> || Number<T>,
                  "weft: a module is a Variable or a struct with WEFT_FIELDS");
  }
}

}  // namespace detail

/// Every variable in a module, in the order of its fields. A tied one appears under each name.
template <class Module>
std::vector<NamedVariable> named_variables(const Module& module) {
  std::vector<NamedVariable> found;
  detail::collect_variables(module, "", found);
  return found;
}

}  // namespace weft
