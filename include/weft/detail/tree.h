#pragma once

// Walks trees: tuples, vectors, optionals and WEFT_FIELDS structs, with tensors at the leaves.

#include <weft/tensor.h>

#include <cstddef>
#include <optional>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace weft::detail {

template <class T, template <class...> class Template>
inline constexpr bool kIsInstance = false;
template <template <class...> class Template, class... Args>
inline constexpr bool kIsInstance<Template<Args...>, Template> = true;

template <class T, class U>
concept Is = std::same_as<std::remove_cvref_t<T>, U>;
template <class T>
concept HasFields = requires(T& value) { value.weft_fields(); };
template <class T>
concept TupleLike = requires { std::tuple_size<std::remove_cvref_t<T>>::value; };
template <class T>
concept Vector = kIsInstance<std::remove_cvref_t<T>, std::vector>;
template <class T>
concept Optional = kIsInstance<std::remove_cvref_t<T>, std::optional>;
template <class T>
concept Branch = HasFields<T> || TupleLike<T> || Vector<T> || Optional<T>;

template <Branch T, class Visit>
void for_each_child(T& branch, const Visit& visit) {
  const auto visit_all = [&](auto&... children) { (visit(children), ...); };
  if constexpr (HasFields<T>) {
    std::apply(visit_all, branch.weft_fields());
  } else if constexpr (TupleLike<T>) {
    std::apply(visit_all, branch);
  } else if constexpr (Vector<T>) {
    for (auto& child : branch) visit(child);
  } else if (branch) {
    visit(*branch);
  }
}

template <class T, class Visit>
void for_each_tensor(T& tree, const Visit& visit) {
  if constexpr (Branch<T>) {
    for_each_child(tree, [&](auto& child) { for_each_tensor(child, visit); });
  } else if constexpr (Is<T, Tensor>) {
    visit(tree);
  } else {
    static_assert(Number<std::remove_cv_t<T>>,
                  "weft: expected tensors, or tuples, vectors or WEFT_FIELDS structs of them");
  }
}

template <class T>
std::vector<Tensor> tensors_of(const T& tree) {
  std::vector<Tensor> tensors;
  for_each_tensor(tree, [&](const Tensor& tensor) { tensors.push_back(tensor); });
  return tensors;
}

/// Moves the tensors out, which leaves the tree as a mould for `with_tensors`.
template <class T>
std::vector<Tensor> take_tensors(T& tree) {
  std::vector<Tensor> tensors;
  for_each_tensor(tree, [&](Tensor& tensor) { tensors.push_back(std::move(tensor)); });
  return tensors;
}

template <class T>
T with_tensors(T tree, std::span<const Tensor> tensors) {
  std::size_t next = 0;
  for_each_tensor(tree, [&](Tensor& tensor) { tensor = tensors[next++]; });
  return tree;
}

/// Calls `fn`, and gives an empty tuple in place of void.
template <class Fn, class... Args>
auto call_for_tree(Fn& fn, Args&&... args) {
  if constexpr (std::is_void_v<std::invoke_result_t<Fn&, Args...>>) {
    fn(std::forward<Args>(args)...);
    return std::tuple<>();
  } else {
    return fn(std::forward<Args>(args)...);
  }
}

/// Calls `fn` on the first N tensors.
template <std::size_t N, class Fn>
auto call_with(Fn& fn, std::span<const Tensor> inputs) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return call_for_tree(fn, inputs[I]...);
  }(std::make_index_sequence<N>());
}

}  // namespace weft::detail
