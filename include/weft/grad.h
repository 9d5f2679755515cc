#pragma once

#include <weft/detail/function_ref.h>
#include <weft/detail/tree.h>
#include <weft/module.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace weft {

/// x, with no gradient flowing back through it.
Tensor stop_gradient(const Tensor& x);

/// The gradients of a module: one for each floating variable that is not frozen, tied ones once.
struct Gradients {
  struct Entry {
    Entry(std::string its_name, Variable its_variable, Tensor its_gradient)
        : name(std::move(its_name)),
          variable(std::move(its_variable)),
          gradient(std::move(its_gradient)) {}
    /// A copy refers to the same variable.
    Entry(const Entry& other) : Entry(other.name, other.variable.share(), other.gradient) {
      used = other.used;
    }
    Entry(Entry&&) = default;
    // By swapping, since assigning over a handle would tell compiled functions that it was
    // replaced.
    Entry& operator=(Entry other) noexcept {
      std::swap(name, other.name);
      std::swap(variable, other.variable);
      std::swap(gradient, other.gradient);
      used = other.used;
      return *this;
    }
    ~Entry() = default;

    std::string name;
    Variable variable;
    Tensor gradient;
    /// False if the result does not depend on the variable. Optimizers then leave it alone.
    bool used = true;
    WEFT_FIELDS(gradient)
  };

  const Tensor& operator[](const std::string& name) const;
  const Tensor& operator[](const Variable& variable) const;
  auto begin() { return entries.begin(); }
  auto end() { return entries.end(); }
  auto begin() const { return entries.begin(); }
  auto end() const { return entries.end(); }

  /// In data-parallel training: whose rows they come from, and whether the rank's weight is in
  /// them.
  enum class Coverage : std::uint8_t { this_rank, this_rank_weighted, all_ranks };

  std::vector<Entry> entries;
  Coverage coverage = Coverage::this_rank;
  WEFT_FIELDS(entries)
};

namespace detail {

/// Whether a spelled-out softmax or the like takes the gradient rule of the fused operation.
enum class Forms : bool { recognized, as_written };
enum class Direction : bool { forward, reverse };

/// One run of a function, kept so that gradients can be pulled back through it.
class Tape {
 public:
  using Body = FunctionRef<std::vector<Tensor>(std::span<const Tensor> arguments)>;

  /// Runs `body` on stand-ins for the arguments, with stand-ins in place of the variables too.
  Tape(const std::vector<Tensor>& arguments, Gradients& variables, Body body,
       Forms forms = Forms::recognized);
  Tape(const std::vector<Tensor>& arguments, Body body, Forms forms = Forms::recognized);

  /// The gradient of each argument, then of each variable, given one for each result.
  std::vector<Tensor> pull_back(const std::vector<Tensor>& cotangents) const;
  /// `pull_back` from the first result alone, which must be a single number.
  std::vector<Tensor> gradient() const;
  /// The derivative of each result, given a direction for each argument and variable.
  std::vector<Tensor> push_forward(const std::vector<Tensor>& tangents) const;
  /// Block [result][argument], whose shape is the result's and then the argument's.
  std::vector<std::vector<Tensor>> jacobian(Direction direction) const;

 private:
  struct Steps;
  Tape(const std::vector<Tensor>& arguments, Gradients&& variables, Body body, Forms forms)
      : Tape(arguments, variables, body, forms) {}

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

/// A function's result and tape, with a mould in the form that a derivative for its argument has.
template <class Result, class Mould>
struct Recording {
  Result result;
  Tape tape;
  Mould mould;

  Mould derivative(std::span<const Tensor> tensors) const { return with_tensors(mould, tensors); }
};

/// Runs `fn()`, to differentiate it for the variables.
template <class Fn>
auto record_variables(const Fn& fn, std::vector<NamedVariable> variables) {
  using Result = std::decay_t<decltype(fn())>;
  Gradients mould = trainable(std::move(variables));
  std::optional<Result> result;
  Tape tape({}, mould, [&](std::span<const Tensor>) { return tensors_of(result.emplace(fn())); });
  return Recording<Result, Gradients>{std::move(result).value(), std::move(tape), std::move(mould)};
}

/// Runs `fn(x, rest...)`, to differentiate it for x.
template <class Fn, class Tree>
auto record(const Fn& fn, const Tree& x, const auto&... rest) {
  if constexpr (holds_variables<Tree>()) {
    return record_variables([&] { return fn(x, rest...); }, named_variables(x));
  } else {
    using Result = std::decay_t<decltype(fn(x, rest...))>;
    std::optional<Result> result;
    Tape tape(tensors_of(x), [&](std::span<const Tensor> stand_ins) {
      return tensors_of(result.emplace(fn(with_tensors(x, stand_ins), rest...)));
    });
    return Recording<Result, Tree>{std::move(result).value(), std::move(tape), x};
  }
}

template <Direction kDirection, class Fn>
auto jacobian(Fn fn) {
  return [fn = std::move(fn)](const auto&... arguments) {
    const auto recording = record(fn, arguments...);
    std::vector<decltype(recording.mould)> rows;
    for (const auto& blocks : recording.tape.jacobian(kDirection))
      rows.push_back(recording.derivative(blocks));
    if constexpr (Is<decltype(recording.result), Tensor>) {
      return std::move(rows[0]);
    } else {
      return rows;
    }
  };
}

using Backward = std::function<std::vector<Tensor>(std::span<const Tensor> inputs,
                                                   const Tensor& result, const Tensor& gradient)>;
Tensor with_backward(const Tensor& result, const std::vector<Tensor>& inputs, Backward backward);

/// This thread is inside a checkpoint until the result is dropped.
std::shared_ptr<void> open_checkpoint();

}  // namespace detail

/// A function like `fn`, whose intermediate values are not kept for the gradient, but computed
/// again when it needs them. The results have the same bits. A temporary is kept; any other `fn`,
/// such as a module, must outlive the function.
template <class Fn>
auto checkpoint(Fn&& fn) {
  // The tuple holds a reference if it is given one.
  return [held = std::make_shared<std::tuple<Fn>>(std::forward<Fn>(fn))](auto&&... arguments) {
    const std::shared_ptr<void> open = detail::open_checkpoint();
    return std::get<0>(*held)(std::forward<decltype(arguments)>(arguments)...);
  };
}

/// A function that gives the pair of `fn`'s result and its gradient for the first argument.
/// For tensors, or trees of them, the gradient has the argument's form; for a variable or a module
/// it is `Gradients`. If `fn` returns several tensors, the first is differentiated.
template <class Fn>
auto value_and_grad(Fn fn) {
  return [fn = std::move(fn)](const auto&... arguments) {
    auto recording = detail::record(fn, arguments...);
    return std::pair(std::move(recording.result), recording.derivative(recording.tape.gradient()));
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
  auto recording = detail::record(fn, x);
  auto result = recording.result;
  auto pull_back = [recorded = std::move(recording)](const decltype(result)& cotangent) {
    return recorded.derivative(recorded.tape.pull_back(detail::tensors_of(cotangent)));
  };
  return std::pair(std::move(result), std::move(pull_back));
}

/// The pair of `fn(x)` and its derivative along `tangent`, which has the form of x's gradient.
template <class Fn, class Tree, class Tangent>
auto jvp(const Fn& fn, const Tree& x, const Tangent& tangent) {
  const auto recording = detail::record(fn, x);
  const std::vector<Tensor> slopes = recording.tape.push_forward(detail::tensors_of(tangent));
  return std::pair(recording.result, detail::with_tensors(recording.result, slopes));
}

/// A function that gives the Jacobian, a row at a time. It has the form of a gradient, with the
/// result's axes in front; if `fn` returns several tensors, there is a vector with one for each.
template <class Fn>
auto jacrev(Fn fn) {
  return detail::jacobian<detail::Direction::reverse>(std::move(fn));
}

/// Like `jacrev`, a column at a time, which is faster when the argument is the smaller.
template <class Fn>
auto jacfwd(Fn fn) {
  return detail::jacobian<detail::Direction::forward>(std::move(fn));
}

/// A function that gives the second derivatives: the Jacobian of the gradient.
template <class Fn>
auto hessian(Fn fn) {
  return jacrev(grad(std::move(fn)));
}

/// `forward`, a function from tensors to a tensor, with its own gradient rule. That is
/// `backward(inputs..., result, gradient)`, which returns one tensor for each input.
template <class Forward, class Backward>
auto custom_vjp(Forward forward, Backward backward) {
  return [forward = std::move(forward), backward = std::move(backward)](const auto&... inputs) {
    const auto rule = [backward](std::span<const Tensor> x, const Tensor& y, const Tensor& g) {
      const auto with_inputs = [&](const auto&... each) { return backward(each..., y, g); };
      return detail::tensors_of(detail::call_with<sizeof...(inputs)>(with_inputs, x));
    };
    return detail::with_backward(forward(stop_gradient(inputs)...), {Tensor(inputs)...}, rule);
  };
}

}  // namespace weft
