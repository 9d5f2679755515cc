#include "backends/host/elementwise.h"

#include <cmath>

#include "core/error.h"
#include "core/util.h"

namespace weft::host {
namespace {

using ir::Binary;
using ir::Unary;

/// The 16-bit floats compute in f32.
template <class T>
using Computed = std::conditional_t<HalfFloat<T>, float, T>;
/// Arithmetic in this type wraps for integers, where signed overflow would be undefined.
template <class T>
using Wrapping = std::conditional_t<std::floating_point<T>, T, std::uint64_t>;

template <class T>
Computed<T> argument(const void* elements, std::int64_t i) {
  return convert<Computed<T>>(static_cast<const T*>(elements)[i]);
}

template <class T, class Fn>
ElementLoop unary(Fn /*stateless*/) {
  return [](const void* const* in, void* out, std::int64_t count) {
    const void* a = in[0];
    for (std::int64_t i = 0; i < count; ++i)
      static_cast<T*>(out)[i] = convert<T>(Fn()(argument<T>(a, i)));
  };
}

template <class T, class Result = T, class Fn>
ElementLoop binary(Fn /*stateless*/) {
  return [](const void* const* in, void* out, std::int64_t count) {
    const void *a = in[0], *b = in[1];
    for (std::int64_t i = 0; i < count; ++i) {
      static_cast<Result*>(out)[i] = convert<Result>(Fn()(argument<T>(a, i), argument<T>(b, i)));
    }
  };
}

template <class T>
ElementLoop loop_of(const Unary& op) {
  using C = Computed<T>;
  // clang-format off
  switch (op.kind) {
    case Unary::neg: return unary<T>([](Wrapping<C> x) { return -x; });
    case Unary::relu: return unary<T>([](C x) { return x < C{} ? C{} : x; });
    default: break;
  }
  if constexpr (std::floating_point<C>) {
    switch (op.kind) {
      case Unary::abs: return unary<T>([](C x) { return std::abs(x); });
      case Unary::sqrt: return unary<T>([](C x) { return std::sqrt(x); });
      case Unary::exp: return unary<T>([](C x) { return std::exp(x); });
      case Unary::log: return unary<T>([](C x) { return std::log(x); });
      default: break;
    }
  } else if (op.kind == Unary::abs) {
    return unary<T>([](C x) { return x < C{} ? -Wrapping<C>(x) : Wrapping<C>(x); });
  }
  // clang-format on
  return nullptr;
}

template <class T>
ElementLoop loop_of(const Binary& op) {
  using C = Computed<T>;
  using W = Wrapping<C>;
  // clang-format off
  switch (op.kind) {
    case Binary::add: return binary<T>([](W a, W b) { return a + b; });
    case Binary::sub: return binary<T>([](W a, W b) { return a - b; });
    case Binary::mul: return binary<T>([](W a, W b) { return a * b; });
    case Binary::maximum: return binary<T>([](C a, C b) { return a > b || std::isnan(a) ? a : b; });
    case Binary::minimum: return binary<T>([](C a, C b) { return a < b || std::isnan(a) ? a : b; });
    case Binary::equal: return binary<T, bool>([](C a, C b) { return a == b; });
    case Binary::not_equal: return binary<T, bool>([](C a, C b) { return a != b; });
    case Binary::less: return binary<T, bool>([](C a, C b) { return a < b; });
    case Binary::less_equal: return binary<T, bool>([](C a, C b) { return a <= b; });
    default: break;
  }
  // clang-format on
  if constexpr (std::floating_point<C>) {
    if (op.kind == Binary::div) return binary<T>([](C a, C b) { return a / b; });
  } else if constexpr (std::same_as<C, std::uint64_t>) {
    if (op.kind == Binary::bitwise_xor) return binary<T>([](C a, C b) { return a ^ b; });
    if (op.kind == Binary::shift_right)
      return binary<T>([](C a, C b) { return b < 64 ? a >> b : 0; });
  }
  return nullptr;
}

template <class T>
ElementLoop loop_of(const ir::Select&) {
  return [](const void* const* in, void* out, std::int64_t count) {
    const auto* condition = static_cast<const bool*>(in[0]);
    const T *a = static_cast<const T*>(in[1]), *b = static_cast<const T*>(in[2]);
    for (std::int64_t i = 0; i < count; ++i) static_cast<T*>(out)[i] = condition[i] ? a[i] : b[i];
  };
}

}  // namespace

ElementLoop loop_for(const plan::Instruction& instruction, const plan::Program& program) {
  const DType dtype = program.code[instruction.arguments.back()].dtype;
  const Overloaded loops{
      [&](const OneOf<Unary, Binary, ir::Select> auto& op) {
        return visit_dtype(dtype, [&]<class T>(T) { return loop_of<T>(op); });
      },
      [&](const ir::Cast& cast) { return cast_loop(dtype, cast.dtype); },
      [](const auto&) { return ElementLoop{}; },
  };
  const ElementLoop loop = std::visit(loops, instruction.op);
  if (loop == nullptr) fail(ir::name_of(instruction.op), "does not take {}", dtype);
  return loop;
}

}  // namespace weft::host
