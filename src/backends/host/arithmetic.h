#pragma once

// What the simple elementwise primitives mean, as loops that a compiler can vectorise. `Compile`
// turns each into a function, and so chooses the instructions that it may use.

#include <cmath>

#include "core/element.h"
#include "ir/primitives.h"

namespace weft::host {

/// The 16-bit floats compute in f32.
template <class T>
using Computed = std::conditional_t<HalfFloat<T>, float, T>;
/// Arithmetic in this type wraps for integers, where signed overflow would be undefined.
template <class T>
using Wrapping =
    std::conditional_t<std::floating_point<T>, T,
                       std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>>;
/// Loops over C++ bools do not vectorise.
template <class T>
using Stored = std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>;

/// result[i] = Fn()(arguments[i]...). The result may be the memory of an argument.
template <class Fn, class Result, class... Args>
struct Loop {
  [[gnu::always_inline]] static void run(const void* const* arguments, void* result,
                                         std::int64_t count) {
    over(arguments, static_cast<Stored<Result>*>(result), count,
         std::index_sequence_for<Args...>());
  }

  template <std::size_t... I>
  [[gnu::always_inline]] static void over(const void* const* arguments, Stored<Result>* result,
                                          std::int64_t count, std::index_sequence<I...>) {
    const std::tuple from{static_cast<const Stored<Args>*>(arguments[I])...};
#if defined(__clang__)
#pragma clang loop vectorize(assume_safety)
#else
#pragma GCC ivdep
#endif
    for (std::int64_t i = 0; i < count; ++i)
      result[i] =
          convert<Stored<Result>>(Fn()(convert<Computed<Stored<Args>>>(std::get<I>(from)[i])...));
  }
};

template <class Compile, class T>
class Arithmetic {
 public:
  /// For a 16-bit float, neg and abs need only its sign bit.
  static ElementLoop sign_loop(const ir::Unary& op) {
    const auto flip = [](std::uint16_t bits) { return bits ^ 0x8000; };
    const auto clear = [](std::uint16_t bits) { return bits & 0x7FFF; };
    if (op.kind == ir::Unary::neg)
      return Compile::template run<Loop<decltype(flip), std::uint16_t, std::uint16_t>>;
    return op.kind == ir::Unary::abs
               ? Compile::template run<Loop<decltype(clear), std::uint16_t, std::uint16_t>>
               : nullptr;
  }

  static ElementLoop loop_for(const ir::Unary& op) {
    using ir::Unary;
    if constexpr (HalfFloat<T>) {
      if (const ElementLoop loop = sign_loop(op)) return loop;
    }
    // clang-format off
    if (op.kind == Unary::neg) return unary([](W x) { return -x; });
    if (op.kind == Unary::relu) return unary([](C x) { return x < C{} ? C{} : x; });
    if constexpr (std::floating_point<C>) {
      switch (op.kind) {
        case Unary::abs: return unary([](C x) { return std::abs(x); });
        case Unary::sqrt: return unary([](C x) { return std::sqrt(x); });
        case Unary::floor: return unary([](C x) { return std::floor(x); });
        case Unary::ceil: return unary([](C x) { return std::ceil(x); });
        case Unary::round: return unary([](C x) { return std::rint(x); });
        case Unary::trunc: return unary([](C x) { return std::trunc(x); });
        default: break;
      }
    } else if (op.kind == Unary::abs) {
      return unary([](C x) { return x < C{} ? -W(x) : W(x); });
    }
    // clang-format on
    return nullptr;
  }

  static ElementLoop loop_for(const ir::Binary& op) {
    using ir::Binary;
    // clang-format off
    switch (op.kind) {
      case Binary::add: return binary([](W a, W b) { return a + b; });
      case Binary::sub: return binary([](W a, W b) { return a - b; });
      case Binary::mul: return binary([](W a, W b) { return a * b; });
      case Binary::maximum:
        return binary([](C a, C b) { return ((a > b) | std::isnan(a)) ? a : b; });
      case Binary::minimum:
        return binary([](C a, C b) { return ((a < b) | std::isnan(a)) ? a : b; });
      case Binary::equal: return binary<bool>([](C a, C b) { return a == b; });
      case Binary::not_equal: return binary<bool>([](C a, C b) { return a != b; });
      case Binary::less: return binary<bool>([](C a, C b) { return a < b; });
      case Binary::less_equal: return binary<bool>([](C a, C b) { return a <= b; });
      default: break;
    }
    if constexpr (std::floating_point<C>) {
      if (op.kind == Binary::div) return binary([](C a, C b) { return a / b; });
    } else {
      switch (op.kind) {
        case Binary::div: return binary([](C a, C b) { return quotient(a, b); });
        case Binary::fmod: return binary([](C a, C b) { return b == 0 ? 0 : W(a) - W(quotient(a, b)) * W(b); });
        case Binary::pow: return binary([](C a, C b) { return power(a, b); });
        case Binary::bitwise_and: return binary([](C a, C b) { return a & b; });
        case Binary::bitwise_or: return binary([](C a, C b) { return a | b; });
        case Binary::bitwise_xor: return binary([](C a, C b) { return a ^ b; });
        case Binary::shift_left: return binary([](C a, C b) { return W(b) < kBits ? W(a) << (b & (kBits - 1)) : 0; });
        case Binary::shift_right: return binary([](C a, C b) { return W(b) < kBits ? C(a >> (b & (kBits - 1))) : C(a < C{} ? -1 : 0); });
        default: break;
      }
    }
    // clang-format on
    return nullptr;
  }

  static ElementLoop loop_for(const ir::Select& /*op*/) {
    const auto choose = [](std::uint8_t condition, C a, C b) { return condition != 0 ? a : b; };
    return Compile::template run<Loop<decltype(choose), T, bool, T, T>>;
  }

  template <class To>
  static ElementLoop cast_loop() {
    const auto cast = [](C x) { return convert<To>(x); };
    return Compile::template run<Loop<decltype(cast), To, T>>;
  }

 private:
  using C = Computed<Stored<T>>;
  using W = Wrapping<C>;
  static constexpr unsigned kBits = 8 * sizeof(T);

  template <class Fn>
  static ElementLoop unary(Fn /*stateless*/) {
    return Compile::template run<Loop<Fn, T, T>>;
  }
  template <class Result = T, class Fn>
  static ElementLoop binary(Fn /*stateless*/) {
    return Compile::template run<Loop<Fn, Result, T, T>>;
  }

  /// Neither 0 nor the lowest value over -1 may trap.
  static C quotient(C a, C b) {
    const bool negates = std::is_signed_v<C> && b == C(-1);
    const C divisor = b == 0 || negates ? 1 : b;
    // A double holds these exactly, and vectors can divide it.
    const C result = sizeof(C) <= 4
                         ? static_cast<C>(static_cast<double>(a) / static_cast<double>(divisor))
                         : a / divisor;
    return b == 0 ? 0 : negates ? static_cast<C>(-W(a)) : result;
  }

  static W power(C base, C exponent) {
    if (exponent < C{} && base != 1 && base != C(-1)) return 0;
    W result = 1, factor = W(+base);
    for (W left = W(+exponent); left != 0; left >>= 1, factor *= factor)
      result *= (left & 1) != 0 ? factor : 1;
    return result;
  }
};

}  // namespace weft::host
