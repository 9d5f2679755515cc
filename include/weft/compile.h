#pragma once

#include <weft/compile_options.h>
#include <weft/detail/call.h>
#include <weft/detail/tree.h>
#include <weft/graph.h>
#include <weft/ops/create.h>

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
  } else if constexpr (Is<T, MemoryView>) {
    return tensor(argument);
  } else {
    return argument;
  }
}

/// The form of a received argument, for `with_tensors`.
template <class T>
auto mould_of(const T& argument) {
  if constexpr (Branch<const T>) {
    return argument;
  } else {
    return Tensor();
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
  Compiled(Fn fn, const CompileOptions& options)
      : fn_(std::make_shared<Fn>(std::move(fn))), plans_(detail::make_plan_cache(options)) {}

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

  /// Like a call, but writes the result's tensors, in order, into the caller's memory.
  template <class... Args>
  void into(std::initializer_list<MemoryView> outputs, const Args&... arguments) const {
    detail::Call call(*plans_, argument_types<Args...>());
    call.write_into(outputs);
    run(call, arguments...);
  }

 private:
  template <class... Args>
  using ResultFor = decltype(detail::call_for_tree(
      std::declval<Fn&>(), detail::received(std::declval<const Args&>())...));

  /// An address that is unique to these types.
  template <class... Args>
  static const void* argument_types() {
    static char unique = 0;
    return &unique;
  }

  template <class... Args>
  auto replay(const Args&... arguments) const {
    detail::Call call(*plans_, argument_types<Args...>());
    const std::span<const Tensor> results = run(call, arguments...);
    return detail::with_tensors(*static_cast<const ResultFor<Args...>*>(call.mould()), results);
  }

  template <class... Args>
  std::span<const Tensor> run(detail::Call& call, const Args&... arguments) const {
    (call.add(arguments), ...);
    return call.run([&](std::span<const Tensor> stand_ins) {
      const auto call_fn = [&](auto&&... inputs) { return detail::call_for_tree(*fn_, inputs...); };
      auto inputs =
          detail::with_tensors(std::make_tuple(detail::mould_of(arguments)...), stand_ins);
      auto result = std::make_shared<ResultFor<Args...>>(std::apply(call_fn, std::move(inputs)));
      return detail::Traced{detail::take_tensors(*result), result};
    });
  }

  std::shared_ptr<Fn> fn_;
  std::shared_ptr<detail::PlanCache> plans_;
};

/// A function that traces `fn` once for each signature of its arguments, and from then on only
/// replays the plan. Variables are read afresh on each call; captured C++ values are frozen.
template <class Fn>
Compiled<Fn> compile(Fn fn, const CompileOptions& options = {}) {
  return Compiled<Fn>(std::move(fn), options);
}

/// Traces `fn` now, for N tensors whose sizes may be named, and keeps no reference to it.
template <class Fn, std::size_t N>
auto compile(Fn&& fn, const TensorType (&signature)[N], const CompileOptions& options = {}) {
  std::optional<decltype(detail::call_with<N>(fn, {}))> result;
  Graph graph({signature, signature + N}, [&](std::span<const Tensor> inputs) {
    return detail::take_tensors(result.emplace(detail::call_with<N>(fn, inputs)));
  });
  return compile(
      [graph, mould = std::move(result).value()](const auto&... inputs) {
        static_assert(sizeof...(inputs) == N, "weft: the call does not match the signature");
        return detail::with_tensors(mould, graph({inputs...}));
      },
      options);
}

}  // namespace weft
