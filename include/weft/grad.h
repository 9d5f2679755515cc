#pragma once

#include <weft/detail/function_ref.h>
#include <weft/detail/tree.h>
#include <weft/module.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace weft {

/// x, with no gradient flowing back through it.
Tensor stop_gradient(const Tensor& x);

/// The gradients of a module: one for each floating variable that is not frozen, tied ones once.
struct Gradients {
  struct Entry {
    std::string name;
    Variable variable;
    Tensor gradient;
  };

  const Tensor& operator[](const std::string& name) const;
  const Tensor& operator[](const Variable& variable) const;
  auto begin() { return entries.begin(); }
  auto end() { return entries.end(); }
  auto begin() const { return entries.begin(); }
  auto end() const { return entries.end(); }

  std::vector<Entry> entries;
};

namespace detail {

/// One run of a function, kept so that gradients can be pulled back through it.
class Tape {
 public:
  using Body = FunctionRef<std::vector<Tensor>(std::span<const Tensor> arguments)>;

  /// Runs `body` on stand-ins for the arguments, with stand-ins in place of the variables too.
  Tape(const std::vector<Tensor>& arguments, const Gradients& variables, Body body);

  /// The gradient of each argument, then of each variable, given one for each result.
  std::vector<Tensor> pull_back(const std::vector<Tensor>& cotangents) const;
  /// `pull_back` from the first result alone, which must be a single number.
  std::vector<Tensor> gradient() const;

 private:
  struct Steps;
  std::shared_ptr<const Steps> steps_;
};

/// An entry, with no gradient yet, for each variable that should get one.
Gradients trainable(std::vector<NamedVariable> variables);

template <class T>
constexpr bool holds_variables() {
  using Plain = std::remove_cvref_t<T>;
  // Only variables make a tree move-only, but a vector claims to copy whatever it holds.
  if constexpr (Vector<T> || Optional<T>) {
    return holds_variables<typename Plain::value_type>();
  } else if constexpr (HasFields<Plain>) {
    return holds_variables<decltype(std::declval<Plain&>().weft_fields())>();
  } else if constexpr (TupleLike<T>) {
    return []<std::size_t... I>(std::index_sequence<I...>) {
      return (holds_variables<std::tuple_element_t<I, Plain>>() || ...);
    }(std::make_index_sequence<std::tuple_size_v<Plain>>());
  } else {
    return Is<T, Variable> || Is<T, NamedVariable>;
  }
}

/// The result of `fn(tree)`, and its tape.
template <class Fn, class Tree>
auto record(const Fn& fn, const Tree& tree) {
  std::optional<std::decay_t<decltype(fn(tree))>> result;
  Tape tape(tensors_of(tree), {}, [&](std::span<const Tensor> stand_ins) {
    return tensors_of(result.emplace(fn(with_tensors(tree, stand_ins))));
  });
  return std::pair(std::move(result).value(), std::move(tape));
}

/// The result of `fn()`, and its gradients for the variables.
template <class Fn>
auto differentiate(const Fn& fn, std::vector<NamedVariable> variables) {
  Gradients gradients = trainable(std::move(variables));
  std::optional<std::decay_t<decltype(fn())>> result;
  const Tape tape({}, gradients,
                  [&](std::span<const Tensor>) { return tensors_of(result.emplace(fn())); });
  std::size_t next = 0;
  for (Tensor& gradient : tape.gradient()) gradients.entries[next++].gradient = std::move(gradient);
  return std::pair(std::move(result).value(), std::move(gradients));
}

}  // namespace detail

/// A function that gives the pair of `fn`'s result and its gradient for the first argument.
/// For tensors, or trees of them, the gradient has the argument's form; for a variable or a module
/// it is `Gradients`. If `fn` returns several tensors, the first is differentiated.
template <class Fn>
auto value_and_grad(Fn fn) {
  return [fn = std::move(fn)]<class First>(const First& first, const auto&... rest) {
    if constexpr (detail::holds_variables<First>()) {
      return detail::differentiate([&] { return fn(first, rest...); }, named_variables(first));
    } else {
      auto [result, tape] = detail::record([&](const First& x) { return fn(x, rest...); }, first);
      return std::pair(std::move(result), detail::with_tensors(first, tape.gradient()));
    }
  };
}

/// Like `value_and_grad`, for the gradient alone. It nests to any order.
template <class Fn>
auto grad(Fn fn) {
  return [both = value_and_grad(std::move(fn))](const auto&... arguments) {
    return both(arguments...).second;
  };
}

/// The pair of `fn(x)` and a function from the result's gradient to x's.
template <class Fn, class Tree>
auto vjp(const Fn& fn, const Tree& x) {
  auto recorded = detail::record(fn, x);
  using Result = decltype(recorded.first);
  auto pull_back = [x, tape = std::move(recorded.second)](const Result& cotangent) {
    return detail::with_tensors(x, tape.pull_back(detail::tensors_of(cotangent)));
  };
  return std::pair(std::move(recorded.first), std::move(pull_back));
}

}  // namespace weft
