// Winograd's transforms for F(2, 3), F(3, 3) and F(4, 3), on vectors of channels.

#if defined(WEFT_WINOGRAD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_WINOGRAD_INL_H_
#undef WEFT_WINOGRAD_INL_H_
#else
#define WEFT_WINOGRAD_INL_H_
#endif

#include "backends/cpu/simd-inl.h"
#include "plan/kernel.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {

// Each has one transform for the taps of a filter, one for the pixels of a patch, and one that
// turns their products into results. Each evaluates polynomials at 0, its own points, and infinity.

HWY_INLINE Vec add_times(Vec sum, float factor, Vec x) { return hn::MulAdd(splat(factor), x, sum); }

/// At 1 and -1.
struct TwoByTwo {
  static constexpr int kTile = 2, kPatch = 4;

  static HWY_INLINE void transform(const Vec (&g)[3], Vec (&u)[kPatch]) {
    u[0] = g[0];
    u[1] = splat(0.5F) * (g[0] + g[2] + g[1]);
    u[2] = splat(0.5F) * (g[0] + g[2] - g[1]);
    u[3] = g[2];
  }

  static HWY_INLINE void transform(const Vec (&d)[kPatch], Vec (&v)[kPatch]) {
    v[0] = d[0] - d[2];
    v[1] = d[2] + d[1];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }

  static HWY_INLINE void transform(const Vec (&m)[kPatch], Vec (&y)[kTile]) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] + m[3];
  }
};

/// At 1, -1 and 2.
struct ThreeByThree {
  static constexpr int kTile = 3, kPatch = 5;

  static HWY_INLINE void transform(const Vec (&g)[3], Vec (&u)[kPatch]) {
    u[0] = splat(0.5F) * g[0];
    u[1] = splat(-0.5F) * (g[0] + g[2] + g[1]);
    u[2] = splat(-1.0F / 6) * (g[0] + g[2] - g[1]);
    u[3] = splat(1.0F / 6) * add_times(add_times(g[0], 2, g[1]), 4, g[2]);
    u[4] = g[2];
  }

  static HWY_INLINE void transform(const Vec (&d)[kPatch], Vec (&v)[kPatch]) {
    v[3] = d[3] - d[1];
    v[0] = add_times(v[3], 2, d[0] - d[2]);
    v[1] = add_times(d[3] - d[2], -2, d[1]);
    v[2] = add_times(d[3] - d[2], 2, d[1] - d[2]);
    v[4] = add_times(d[4] - d[2], -2, v[3]);
  }

  static HWY_INLINE void transform(const Vec (&m)[kPatch], Vec (&y)[kTile]) {
    y[0] = m[0] + m[3] + (m[1] + m[2]);
    y[1] = add_times(m[1] - m[2], 2, m[3]);
    y[2] = add_times(m[1] + m[2] + m[4], 4, m[3]);
  }
};

/// At plus and minus kA and kB.
struct FourByFour {
  static constexpr int kTile = 4, kPatch = 6;
  static constexpr float kA = plan::Winograd::kNear, kB = plan::Winograd::kFar;
  static constexpr float kA2 = kA * kA, kB2 = kB * kB;

  static HWY_INLINE void transform(const Vec (&g)[3], Vec (&u)[kPatch]) {
    const auto at = [&](float point, float other) HWY_ATTR {
      const float square = point * point;
      return add_times(add_times(g[0], square, g[2]), point, g[1]) *
             splat(1 / (2 * square * (square - (other * other))));
    };
    u[0] = g[0] * splat(1 / (kA2 * kB2));
    u[1] = at(kA, kB);
    u[2] = at(-kA, kB);
    u[3] = at(kB, kA);
    u[4] = at(-kB, kA);
    u[5] = g[2];
  }

  static HWY_INLINE void transform(const Vec (&d)[kPatch], Vec (&v)[kPatch]) {
    const Vec even_a = add_times(d[4], -kB2, d[2]), odd_a = add_times(d[3], -kB2, d[1]);
    const Vec even_b = add_times(d[4], -kA2, d[2]), odd_b = add_times(d[3], -kA2, d[1]);
    v[0] = add_times(even_a, -kA2, add_times(d[2], -kB2, d[0]));
    v[1] = hn::MulAdd(splat(kA), odd_a, even_a);
    v[2] = hn::NegMulAdd(splat(kA), odd_a, even_a);
    v[3] = hn::MulAdd(splat(kB), odd_b, even_b);
    v[4] = hn::NegMulAdd(splat(kB), odd_b, even_b);
    v[5] = add_times(add_times(d[5], -kB2, d[3]), -kA2, odd_a);
  }

  static HWY_INLINE void transform(const Vec (&m)[kPatch], Vec (&y)[kTile]) {
    const Vec even_a = m[1] + m[2], odd_a = splat(kA) * (m[1] - m[2]);
    const Vec even_b = m[3] + m[4], odd_b = splat(kB) * (m[3] - m[4]);
    y[0] = m[0] + even_a + even_b;
    y[1] = odd_a + odd_b;
    y[2] = add_times(splat(kA2) * even_a, kB2, even_b);
    y[3] = add_times(add_times(m[5], kA2, odd_a), kB2, odd_b);
  }
};

/// The transposes of its transforms for results and for filters, which a weight gradient takes.
struct FourByFourBackward {
  static constexpr int kTile = 4, kPatch = 6;
  static constexpr float kA = FourByFour::kA, kB = FourByFour::kB, kA2 = kA * kA, kB2 = kB * kB;

  static HWY_INLINE void transform(const Vec (&y)[kTile], Vec (&m)[kPatch]) {
    const Vec even_a = add_times(y[0], kA2, y[2]), odd_a = add_times(y[1], kA2, y[3]);
    const Vec even_b = add_times(y[0], kB2, y[2]), odd_b = add_times(y[1], kB2, y[3]);
    m[0] = y[0];
    m[1] = hn::MulAdd(splat(kA), odd_a, even_a);
    m[2] = hn::NegMulAdd(splat(kA), odd_a, even_a);
    m[3] = hn::MulAdd(splat(kB), odd_b, even_b);
    m[4] = hn::NegMulAdd(splat(kB), odd_b, even_b);
    m[5] = y[3];
  }

  static HWY_INLINE void transform(const Vec (&u)[kPatch], Vec (&g)[3]) {
    constexpr float kOverA = 1 / (2 * kA2 * (kA2 - kB2)), kOverB = 1 / (2 * kB2 * (kB2 - kA2));
    const Vec even_a = u[1] + u[2], even_b = u[3] + u[4];
    g[0] = add_times(add_times(u[0] * splat(1 / (kA2 * kB2)), kOverA, even_a), kOverB, even_b);
    g[1] = add_times((u[1] - u[2]) * splat(kOverA * kA), kOverB * kB, u[3] - u[4]);
    g[2] = add_times(add_times(u[5], kOverA * kA2, even_a), kOverB * kB2, even_b);
  }
};

template <class Visit>
auto visit_form(int64_t tile, const Visit& visit) {
  if (tile == 2) return visit(TwoByTwo());
  return tile == 3 ? visit(ThreeByThree()) : visit(FourByFour());
}

/// Transforms a square of `get(row, column)` down its columns and then along its rows, and calls
/// `take(row, vectors)` for each row of the result.
template <class Form, int kFrom, int kTo, class Get, class Take>
HWY_INLINE void transform_square(const Get& get, const Take& take) {
  Vec columns[kFrom][kTo];
  WEFT_UNROLL for (int j = 0; j < kFrom; ++j) {
    Vec column[kFrom];
    WEFT_UNROLL for (int i = 0; i < kFrom; ++i) column[i] = get(i, j);
    Form::transform(column, columns[j]);
    // They cannot all stay in registers, and GCC would rather spill the larger square before them.
    if constexpr (HWY_ARCH_X86 && kLanes == 8 && kFrom * kTo > kRegisters)
      asm("" : "+m"(columns[j]));
  }
  WEFT_UNROLL for (int i = 0; i < kTo; ++i) {
    Vec row[kFrom], result[kTo];
    WEFT_UNROLL for (int j = 0; j < kFrom; ++j) row[j] = columns[j][i];
    Form::transform(row, result);
    take(i, result);
  }
}

}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
