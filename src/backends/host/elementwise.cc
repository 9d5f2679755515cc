#include "backends/host/elementwise.h"

#include <numbers>

#include "backends/host/arithmetic.h"
#include "core/error.h"
#include "core/util.h"

namespace weft::host {
namespace {

using ir::Binary;
using ir::Unary;

struct Portable {
  template <class Body>
  static void run(const void* const* arguments, void* result, std::int64_t count) {
    Body::run(arguments, result, count);
  }
};

/// Computed in f64 by the C library, and rounded once.
template <class T>
class Elementary {
 public:
  static ElementLoop loop_for(const Unary& op) {
#define WEFT_CASE(name) \
  case Unary::name:     \
    return unary([](double x) { return std::name(x); });
    // clang-format off
    switch (op.kind) {
      WEFT_CASE(exp) WEFT_CASE(expm1) WEFT_CASE(log) WEFT_CASE(log1p) WEFT_CASE(log2) WEFT_CASE(log10)
      WEFT_CASE(sin) WEFT_CASE(cos) WEFT_CASE(tan) WEFT_CASE(asin) WEFT_CASE(acos) WEFT_CASE(atan)
      WEFT_CASE(sinh) WEFT_CASE(cosh) WEFT_CASE(tanh) WEFT_CASE(asinh) WEFT_CASE(acosh) WEFT_CASE(atanh)
      WEFT_CASE(erf)
      case Unary::gelu: return unary([](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; });
      case Unary::sigmoid: return unary([](double x) { return std::exp(std::min(x, 0.0)) / (1 + std::exp(-std::abs(x))); });
      default: return nullptr;
    }
    // clang-format on
#undef WEFT_CASE
  }

  static ElementLoop loop_for(const Binary& op) {
    if (op.kind == Binary::fmod) return binary([](double a, double b) { return std::fmod(a, b); });
    if (op.kind == Binary::pow) return binary([](double a, double b) { return std::pow(a, b); });
    return binary([](double a, double b) { return std::atan2(a, b); });
  }

  static ElementLoop loop_for(const ir::Select& /*op*/) { return nullptr; }

 private:
  template <class Fn>
  static ElementLoop unary(Fn /*stateless*/) {
    return Portable::run<Loop<Fn, T, T>>;
  }
  template <class Fn>
  static ElementLoop binary(Fn /*stateless*/) {
    return Portable::run<Loop<Fn, T, T, T>>;
  }
};

}  // namespace

ElementLoop loop_for(const plan::Instruction& instruction, DType dtype) {
  const Overloaded loops{
      [&](const OneOf<Unary, Binary, ir::Select> auto& op) {
        return visit_dtype(dtype, [&]<class T>(T) {
          const ElementLoop simple = Arithmetic<Portable, T>::loop_for(op);
          if constexpr (std::floating_point<Computed<T>>) {
            if (simple == nullptr) return Elementary<T>::loop_for(op);
          }
          return simple;
        });
      },
      [&](const ir::Cast& cast) { return cast_loop(dtype, cast.dtype); },
      [](const auto&) { return ElementLoop{}; },
  };
  const ElementLoop loop = std::visit(loops, instruction.op);
  if (loop == nullptr) fail(ir::name_of(instruction.op), "does not take {}", dtype);
  return loop;
}

}  // namespace weft::host
