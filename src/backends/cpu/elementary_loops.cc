// Each function has a fast form and the range where that is within 4 ulp. A lane outside the range
// goes to the C library. Most fast forms are Highway's.

#include <numbers>

#include "backends/cpu/element_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/elementary_loops.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/curves-inl.h"
#include "backends/cpu/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

// Without vectors, the C library is as fast.
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128

using ir::Binary;
using ir::Unary;

template <class T>
struct Functions {
  using V = VecOf<T>;
  using Limits = std::numeric_limits<T>;
  static constexpr TagOf<T> kTag{};
  static constexpr bool kSingle = sizeof(T) == 4;

  /// A value, and the lanes where it is good.
  struct Guess {
    V value;
    hn::Mask<TagOf<T>> good;
  };

  static HWY_INLINE V all(T value) { return splat<T>(value); }
  static HWY_INLINE auto within(V x, T low, T high) {
    return hn::And(hn::Ge(x, all(low)), hn::Le(x, all(high)));
  }
  static HWY_INLINE Guess always(V value) { return {value, hn::FirstN(kTag, kLanesOf<T>)}; }
  /// Lanes out of range are replaced first, since some forms convert to integers.
  template <class Fast>
  static HWY_INLINE Guess inside(V x, T low, T high, const Fast& fast) {
    const auto good = within(x, low, high);
    return {fast(hn::IfThenElse(good, x, all(high))), good};
  }

  /// Zeros are common in a logarithm, so they stay in the vector.
  static HWY_INLINE Guess logarithm(V x, V fast) {
    const auto is_zero = hn::Eq(x, zero<T>());
    return {hn::IfThenElse(is_zero, all(-Limits::infinity()), fast), within(x, 0, Limits::max())};
  }

  static HWY_INLINE Guess expm1(V x) {
    return inside(hn::IfThenElse(hn::Lt(x, all(-40)), all(-40), x), -40, kSingle ? 88 : 706,
                  [](V v) HWY_ATTR { return hn::Expm1(kTag, v); });
  }

  static HWY_INLINE V cosh(V x) {
    const V grown = hn::Exp(kTag, hn::Abs(x));
    return hn::MulAdd(grown, all(0.5), hn::Div(all(0.5), grown));
  }

  static HWY_INLINE V sigmoid(V x) {
    const V small = exp(hn::Neg(hn::Abs(x)));
    return hn::Div(hn::IfThenElse(hn::Lt(x, zero<T>()), small, all(1)), hn::Add(small, all(1)));
  }

  /// Below 1, a fit of erf(x) / x in x^2. Above, for f32, a fit of log(erfc(x)); for f64, one of
  /// erfc(x) exp(x^2) in (x - 2) / (x + 2).
  static HWY_INLINE V erf(V x) {
    const V top = all(kSingle ? 4 : 6);
    const V size = hn::IfThenElse(hn::Gt(hn::Abs(x), top), top, hn::Abs(x)),
            square = hn::Mul(size, size);
    V near, far;
    if constexpr (kSingle) {
      near = polynomial(square, {7.87587506e-5, -0.000801686429, 0.00518908742, -0.026854212,
                                 0.112835947, -0.376126267, 1.12837917});
      far =
          exp_in_range(polynomial(size, {0.000185579227, -0.00293966116, 0.0218055451, -0.103037868,
                                         -0.638225072, -1.12704042, -0.000353619955}));
    } else {
      near =
          polynomial(square, {5.9571761477489114e-11, -1.1372848856791674e-9, 1.4659775274047436e-8,
                              -1.6350312701054695e-7, 1.6461000484121368e-6, -1.4925595266831182e-5,
                              0.00012055331111642711, -0.00085483269808337899,
                              0.0052239776248180145, -0.026866170645076793, 0.11283791670954879,
                              -0.37612638903183748, 1.1283791670955126});
      const V u = hn::Div(hn::Sub(size, all(2)), hn::Add(size, all(2)));
      far = polynomial(u, {-4.215301054238321e-7, -5.3226968556557863e-7, 1.1780775215625583e-6,
                           3.789215643758464e-6, 1.3926211836188029e-6, -1.3968072301771461e-5,
                           -2.7579864674305786e-5, 2.7525480361206067e-5, 0.00017436116545392264,
                           4.3555602195154722e-5, -0.00098197702656788892, -0.0008471432509203844,
                           0.0069974617392004438, 0.0037328924043277639, -0.078978581015732125,
                           0.24165819424246646, -0.4271858474139584, 0.25539567631050574});
      far = hn::Mul(far, exp(hn::Neg(square)));
    }
    const V tail = hn::Sub(all(1), far);
    return hn::CopySignToAbs(hn::IfThenElse(hn::Lt(size, all(1)), hn::Mul(near, size), tail), x);
  }

  static HWY_INLINE V gelu(V x) {
    if constexpr (kSingle) return quick_gelu(x);
    const V share =
        hn::MulAdd(erf(hn::Mul(x, all(std::numbers::sqrt2_v<T> / 2))), all(0.5), all(0.5));
    return hn::Mul(x, share);
  }

  template <Unary::Kind kKind>
  static HWY_INLINE Guess unary(V x) {
    constexpr T kMax = Limits::max(), kBelowOne = 1 - Limits::epsilon(),
                kGrowth = kSingle ? 87 : 700;
    // Farther out, reducing the angle loses bits near the zeros.
    constexpr T kAngle = kSingle ? 400 : 39'000;
#define WEFT_CASE(kind, ...) \
  if constexpr (kKind == Unary::kind) return __VA_ARGS__;
#define WEFT_INSIDE(kind, low, high, fast) \
  WEFT_CASE(kind, inside(x, low, high, [](V v) HWY_ATTR { return fast; }))
    WEFT_CASE(exp, always(exp(x)))
    WEFT_CASE(expm1, expm1(x))
    WEFT_CASE(log, logarithm(x, hn::Log(kTag, x)))
    WEFT_CASE(log2, logarithm(x, hn::Log2(kTag, x)))
    WEFT_CASE(log10, logarithm(x, hn::Log10(kTag, x)))
    WEFT_INSIDE(log1p, -kBelowOne, kMax, hn::Log1p(kTag, v))
    WEFT_INSIDE(sin, -kAngle, kAngle, hn::Sin(kTag, v))
    WEFT_INSIDE(cos, -kAngle, kAngle, hn::Cos(kTag, v))
    WEFT_INSIDE(tan, -kAngle, kAngle, hn::Div(hn::Sin(kTag, v), hn::Cos(kTag, v)))
    WEFT_INSIDE(asin, -1, 1, hn::Asin(kTag, v))
    WEFT_INSIDE(acos, -1, 1, hn::Acos(kTag, v))
    WEFT_INSIDE(atan, -kMax, kMax, hn::Atan(kTag, v))
    WEFT_INSIDE(sinh, -kGrowth, kGrowth, hn::Sinh(kTag, v))
    WEFT_INSIDE(cosh, -kGrowth, kGrowth, cosh(v))
    WEFT_INSIDE(tanh, -kMax, kMax, hn::Tanh(kTag, v))
    WEFT_INSIDE(asinh, -kMax, kMax, hn::Asinh(kTag, v))
    WEFT_INSIDE(acosh, 1, kMax, hn::Acosh(kTag, v))
    WEFT_INSIDE(atanh, -kBelowOne, kBelowOne, hn::Atanh(kTag, v))
    WEFT_CASE(erf, always(erf(x)))
    WEFT_CASE(gelu, always(gelu(x)))
    WEFT_CASE(sigmoid, always(sigmoid(x)))
#undef WEFT_INSIDE
#undef WEFT_CASE
  }

  /// With a fused multiply-add, the remainder is exact once the quotient is.
  static HWY_INLINE Guess fmod(V a, V b) {
    const V size = hn::Abs(a), divisor = hn::Abs(b), ratio = hn::Div(size, divisor);
    const V rest = hn::NegMulAdd(hn::Floor(ratio), divisor, size);
    const V value = hn::IfThenElse(hn::Lt(rest, zero<T>()), hn::Add(rest, divisor), rest);
    const auto good = hn::And(hn::Lt(ratio, all(HWY_NATIVE_FMA ? 0.5 / Limits::epsilon() : 0)),
                              hn::Le(divisor, all(Limits::max())));
    return {hn::CopySign(value, a), good};
  }

  static HWY_INLINE Guess atan2(V y, V x) {
    const V ratio = hn::Div(y, x), angle = hn::Atan(kTag, ratio);
    const V turned = hn::Add(angle, hn::CopySignToAbs(all(std::numbers::pi_v<T>), y));
    return {hn::IfThenElse(hn::Lt(x, zero<T>()), turned, angle),
            within(hn::Abs(ratio), 0, Limits::max())};
  }

  /// For f64. The logarithm's error grows with the result's exponent; `kForF32` can afford that,
  /// and otherwise one step of Newton's method takes it out, for modest powers.
  template <bool kForF32>
  static HWY_INLINE Guess pow(V base, V power) {
    const V size = hn::Abs(base), log = hn::Log(kTag, size), product = hn::Mul(log, power);
    V value = exp(product);
    if constexpr (!kForF32) {
      const V lost = hn::MulAdd(power, hn::MulSub(size, exp(hn::Neg(log)), all(1)),
                                hn::MulSub(log, power, product));
      value = hn::MulAdd(value, lost, value);
    }
    const V half = hn::Mul(power, all(0.5));
    const auto whole = hn::Eq(power, hn::Floor(power)),
               odd = hn::Not(hn::Eq(half, hn::Floor(half)));
    constexpr T kMostPower = kForF32 ? 1e30 : HWY_NATIVE_FMA ? 4 : -1;
    const auto good =
        hn::And(hn::And(within(size, 1e-70, 1e70), within(power, -kMostPower, kMostPower)),
                hn::Or(whole, hn::Gt(base, zero<T>())));
    return {hn::IfThenElse(odd, hn::CopySignToAbs(value, base), value), good};
  }

  /// The C library's results for one vector of each argument.
  static HWY_NOINLINE void compute_exactly(const T (&operands)[2][kLanesOf<T>], T* results,
                                           ElementLoop exact) {
    const std::array<const void*, 2> arguments{operands[0], operands[1]};
    exact(arguments.data(), results, kLanesOf<T>);
  }

  template <auto kFunction, int kArity>
  static HWY_FLATTEN void loop(const void* const* arguments, void* result, int64_t count,
                               ElementLoop exact) {
    const auto *first = static_cast<const T*>(arguments[0]),
               *second = static_cast<const T*>(arguments[kArity - 1]);
    for_each_vector<T>(count, [&](int64_t i, auto lanes) HWY_ATTR {
      // Unused lanes repeat an element, so that they are no rarer than it.
      const V a = lanes.or_else(lanes.load(first + i), all(first[i])),
              b = lanes.or_else(lanes.load(second + i), all(second[i]));
      Guess guess = [&]() HWY_ATTR {
        if constexpr (kArity == 1) {
          return kFunction(a);
        } else {
          return kFunction(a, b);
        }
      }();
      if (!hn::AllTrue(kTag, guess.good)) [[unlikely]] {
        T operands[2][kLanesOf<T>], results[kLanesOf<T>];
        store(a, operands[0]);
        store(b, operands[1]);
        compute_exactly(operands, results, exact);
        guess.value = hn::IfThenElse(guess.good, guess.value, load(results));
      }
      lanes.store(guess.value, static_cast<T*>(result) + i);
    });
  }

  template <int kKind = Unary::exp>
  static GuardedLoop loop_for(Unary::Kind kind) {
    if (kind == kKind) return loop<unary<static_cast<Unary::Kind>(kKind)>, 1>;
    if constexpr (kKind < Unary::sigmoid) return loop_for<kKind + 1>(kind);
    return nullptr;
  }
};

void exact_pow(const void* const* arguments, void* result, int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    static_cast<double*>(result)[i] = std::pow(static_cast<const double*>(arguments[0])[i],
                                               static_cast<const double*>(arguments[1])[i]);
}

void pow_through_f64(const void* const* arguments, void* result, int64_t count,
                     ElementLoop /*exact*/) {
  constexpr int64_t kPiece = 256;
  alignas(64) double bases[kPiece], powers[kPiece];
  const std::array<const void*, 2> wide{bases, powers};
  for (int64_t done = 0; done < count; done += kPiece) {
    const int64_t size = std::min(kPiece, count - done);
    std::copy_n(static_cast<const float*>(arguments[0]) + done, size, bases);
    std::copy_n(static_cast<const float*>(arguments[1]) + done, size, powers);
    Functions<double>::loop<Functions<double>::pow<true>, 2>(wide.data(), bases, size, exact_pow);
    for (int64_t i = 0; i < size; ++i)
      static_cast<float*>(result)[done + i] = static_cast<float>(bases[i]);
  }
}

template <class T>
GuardedLoop loop_of(const plan::Instruction& instruction) {
  using F = Functions<T>;
  if (const auto* unary = std::get_if<Unary>(&instruction.op)) return F::loop_for(unary->kind);
  const auto* binary = std::get_if<Binary>(&instruction.op);
  if (binary == nullptr) return nullptr;
  if (binary->kind == Binary::fmod) return F::template loop<F::fmod, 2>;
  if (binary->kind == Binary::atan2) return F::template loop<F::atan2, 2>;
  if (binary->kind != Binary::pow) return nullptr;
  return F::kSingle ? pow_through_f64 : Functions<double>::loop<Functions<double>::pow<false>, 2>;
}

GuardedLoop find_elementary(const plan::Instruction& instruction, DType dtype) {
  if (dtype == DType::f32) return loop_of<float>(instruction);
  return dtype == DType::f64 ? loop_of<double>(instruction) : nullptr;
}

#else
GuardedLoop find_elementary(const plan::Instruction& /*instruction*/, DType /*dtype*/) {
  return nullptr;
}
#endif

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(find_elementary);
GuardedLoop elementary_loop(const plan::Instruction& instruction, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(find_elementary)(instruction, dtype);
}

}  // namespace weft::cpu
#endif
