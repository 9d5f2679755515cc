#pragma once

#include <weft/detail/call.h>
#include <weft/detail/tree.h>
#include <weft/graph.h>

#include <memory>
#include <optional>
#include <tuple>
#include <utility>

namespace weft {

namespace detail {

/// An argument as the traced function receives it.
template <class T>
auto received(const T& argument) {
  if constexpr (Number<T>) {
    return number_argument(argument);
  } else if constexpr (Is<T, Variable>) {
    return argument.value();
  } else {
    return argument;
  }
}

template <class Tree>
auto void_if_empty(Tree tree) {
  if constexpr (!Is<Tree, std::tuple<>>) return tree;
}

}  // namespace detail

/// What `compile` returns. Any number of threads may call it; copies share their plans.
template <class Fn>
class Compiled {
 public:
  explicit Compiled(Fn fn)
      : fn_(std::make_shared<Fn>(std::move(fn))), plans_(detail::make_plan_cache()) {}

  template <class... Args>
  auto operator()(const Args&... arguments) const {
    static_assert(std::is_invocable_v<Fn&, decltype(detail::received(arguments))...>,
                  "weft: these arguments do not fit the compiled function. It receives a number "
                  "as a Tensor, so that the number can change from call to call");
    // Inside another transform the function is inlined, so that gradients and fusion see into it.
    return detail::void_if_empty(detail::is_recording()
                                     ? detail::call_for_tree(*fn_, detail::received(arguments)...)
                                     : replay(arguments...));
  }

 private:
  template <class... Args>
  auto replay(const Args&... arguments) const {
    const auto call_fn = [&](auto&&... received) {
      return detail::call_for_tree(*fn_, received...);
    };
    using Result = decltype(call_fn(detail::received(arguments)...));
    static char argument_types = 0;  // Its address is unique to this instantiation.

    detail::Call call(*plans_, &argument_types);
    (call.add(arguments), ...);
    const auto results = call.run([&](std::span<const Tensor> stand_ins) {
      auto inputs =
          detail::with_tensors(std::make_tuple(detail::received(arguments)...), stand_ins);
      auto result = std::make_shared<Result>(std::apply(call_fn, std::move(inputs)));
      return detail::Traced{detail::take_tensors(*result), result};
    });
    return detail::with_tensors(*static_cast<const Result*>(call.mould()), results);
  }

  std::shared_ptr<Fn> fn_;
  std::shared_ptr<detail::PlanCache> plans_;
};

/// A function that traces `fn` once for each signature of its arguments, and from then on only
/// replays the plan. Variables are read afresh on each call; captured C++ values are frozen.
template <class Fn>
Compiled<Fn> compile(Fn fn) {
  return Compiled<Fn>(std::move(fn));
}

/// Traces `fn` now, for N tensors whose sizes may be named, and keeps no reference to it.
template <class Fn, std::size_t N>
auto compile(Fn&& fn, const TensorType (&signature)[N]) {
  std::optional<decltype(detail::call_with<N>(fn, {}))> result;
  Graph graph({signature, signature + N}, [&](std::span<const Tensor> inputs) {
    return detail::take_tensors(result.emplace(detail::call_with<N>(fn, inputs)));
  });
  return compile([graph, mould = std::move(result).value()](const auto&... inputs) {
    static_assert(sizeof...(inputs) == N, "weft: the call does not match the signature");
    return detail::with_tensors(mould, graph({inputs...}));
  });
}

}  // namespace weft
