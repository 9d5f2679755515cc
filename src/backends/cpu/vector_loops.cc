#include "backends/cpu/vector_loops.h"

#include <algorithm>

#include "backends/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vector_loops.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

constexpr int kBlockVectors = 8;
constexpr int64_t kAhead = 512;
constexpr int64_t kBlock = kBlockVectors * kLanes;

HWY_INLINE Vec one_if(Mask condition) { return hn::IfThenElseZero(condition, splat(1)); }

void run_machine(std::span<const Operation> operations, const Slot* slots, int64_t count,
                 std::span<const int> streamed) {
  for (int64_t position = 0; position < count; position += kBlock) {
    const auto address = [&](int slot) {
      return reinterpret_cast<float*>(slots[slot].data) + (position & slots[slot].position_mask);
    };
    // Dispatch keeps the processor from running far enough ahead by itself.
    for (const int slot : streamed) {
      WEFT_UNROLL for (int i = 0; i < kBlock; i += kLine)
          __builtin_prefetch(address(slot) + kAhead + i);
    }
    Vec running[kBlockVectors];
    WEFT_UNROLL for (Vec& x : running) x = zero();
    for (const Operation& operation : operations) {
      float* const operand = address(operation.slot);
// In `value`, x is the running value and y the operand.
#define WEFT_CASE(code, value)                                     \
  case Operation::code:                                            \
    WEFT_UNROLL for (int i = 0; i < kBlockVectors; ++i) {          \
      [[maybe_unused]] const Vec x = running[i];                   \
      [[maybe_unused]] const Vec y = load(operand + (i * kLanes)); \
      running[i] = value;                                          \
    }                                                              \
    break;
// These have no operand, and slot 0 may be too short to load from.
#define WEFT_UNARY_CASE(code, value)               \
  case Operation::code:                            \
    WEFT_UNROLL for (Vec & x : running) x = value; \
    break;
      switch (operation.code) {
        WEFT_CASE(load, y)
        WEFT_UNARY_CASE(neg, hn::Neg(x))
        WEFT_UNARY_CASE(abs, hn::Abs(x))
        WEFT_UNARY_CASE(sqrt, hn::Sqrt(x))
        WEFT_UNARY_CASE(relu, relu(x))
        WEFT_UNARY_CASE(is_nonzero, one_if(hn::Not(hn::Eq(x, zero()))))
        WEFT_CASE(add, hn::Add(x, y))
        WEFT_CASE(mul, hn::Mul(x, y))
        WEFT_CASE(equal, one_if(hn::Eq(x, y)))
        WEFT_CASE(not_equal, one_if(hn::Not(hn::Eq(x, y))))
        WEFT_CASE(sub, hn::Sub(x, y))
        WEFT_CASE(sub_reversed, hn::Sub(y, x))
        WEFT_CASE(div, hn::Div(x, y))
        WEFT_CASE(div_reversed, hn::Div(y, x))
        WEFT_CASE(maximum, maximum(x, y))
        WEFT_CASE(maximum_reversed, maximum(y, x))
        WEFT_CASE(minimum, minimum(x, y))
        WEFT_CASE(minimum_reversed, minimum(y, x))
        WEFT_CASE(less, one_if(hn::Lt(x, y)))
        WEFT_CASE(less_reversed, one_if(hn::Lt(y, x)))
        WEFT_CASE(less_equal, one_if(hn::Le(x, y)))
        WEFT_CASE(less_equal_reversed, one_if(hn::Le(y, x)))
        WEFT_CASE(select, hn::IfThenElse(hn::Eq(x, zero()),
                                         load(address(operation.second_slot) + (i * kLanes)), y))
        case Operation::store:
          WEFT_UNROLL for (int i = 0; i < kBlockVectors; ++i)
              store(running[i], operand + (i * kLanes));
          break;
      }
#undef WEFT_UNARY_CASE
#undef WEFT_CASE
    }
  }
}

HWY_INLINE void gather_row(const float* from, int64_t step, float* to, int64_t length) {
  int64_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  for (; step == -1 && i + kLanes <= length; i += kLanes)
    store(hn::Reverse(Tag(), load(from - i - (kLanes - 1))), to + i);
  // The last vector is left to masked loads, since the element after the last may not exist.
  for (; step == 2 && i + kLanes < length; i += kLanes)
    store(hn::ConcatEven(Tag(), load(from + (2 * i) + kLanes), load(from + (2 * i))), to + i);
  if (step == 2) {
    const int64_t left = (2 * (length - i)) - 1;
    const Vec high = left > kLanes ? Part<>(left - kLanes).load(from + (2 * i) + kLanes) : zero();
    return Part<>(length - i)
        .store(hn::ConcatEven(Tag(), high,
                              Part<>(std::min<int64_t>(left, kLanes)).load(from + (2 * i))),
               to + i);
  }
#endif
  for (; i < length; ++i) std::memcpy(to + i, from + (i * step), sizeof(float));
}

void copy_rows(const float* from, int64_t from_stride, int64_t from_step, float* to,
               int64_t to_stride, int64_t rows, int64_t length) {
  for (int64_t row = 0; row < rows; ++row, from += from_stride, to += to_stride) {
    if (from_step == 0) {
      const Vec value = splat(*from);
      for_each_vector(length, [&](int64_t i, auto lanes) HWY_ATTR { lanes.store(value, to + i); });
    } else if (from_step == 1) {
      for_each_vector(length, [&](int64_t i, auto lanes)
                                  HWY_ATTR { lanes.store(lanes.load(from + i), to + i); });
    } else {
      gather_row(from, from_step, to, length);
    }
  }
}

void pack_panels(const float* from, int64_t from_stride, float* to, int64_t width, int64_t rows,
                 int64_t columns) {
  // The processor's own prefetcher does not follow short runs that are far apart.
  constexpr int64_t kRowsAhead = 8;
  for (int64_t row = 0; row < rows; ++row, from += from_stride, to += width) {
    const int64_t ahead = row + kRowsAhead < rows ? kRowsAhead * from_stride : 0;
    for (int64_t column = 0; column < columns; column += width) {
      for_each_vector(std::min(width, columns - column), [&](int64_t i, auto lanes) HWY_ATTR {
        prefetch(from + ahead + column + i);
        store(lanes.load(from + column + i), to + (column * rows) + i);
      });
    }
  }
}

/// Each round moves one bit of the lane's number into the vector's number.
HWY_INLINE void transpose_square([[maybe_unused]] Vec (&square)[kLanes]) {
#if HWY_TARGET != HWY_SCALAR
  WEFT_UNROLL for (int round = 1; round < kLanes; round *= 2) {
    Vec next[kLanes];
    WEFT_UNROLL for (int i = 0; i < kLanes / 2; ++i) {
      next[i] = hn::ConcatEven(Tag(), square[(2 * i) + 1], square[2 * i]);
      next[i + (kLanes / 2)] = hn::ConcatOdd(Tag(), square[(2 * i) + 1], square[2 * i]);
    }
    WEFT_UNROLL for (int i = 0; i < kLanes; ++i) square[i] = next[i];
  }
#endif
}

#if HWY_TARGET != HWY_SCALAR
/// Four elements from every fourth row.
template <class D>
HWY_INLINE hn::Vec<D> load_fours(D tag, const float* from, int64_t stride) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return hn::LoadU(tag, from);
  } else {
    constexpr hn::Half<D> kHalf;
    return hn::Combine(tag, load_fours(kHalf, from + (hn::MaxLanes(kHalf) * stride), stride),
                       load_fours(kHalf, from, stride));
  }
}

/// Turns four columns of kLanes rows. The loads do all the moves between blocks of four lanes,
/// which are the slow ones.
HWY_INLINE void transpose_four(const float* from, int64_t from_stride, float* to,
                               int64_t to_stride) {
  constexpr Tag kTag;
  Vec x[4];
  WEFT_UNROLL for (int i = 0; i < 4; ++i) x[i] =
      load_fours(kTag, from + (i * from_stride), from_stride);
  const Vec low[] = {hn::InterleaveLower(kTag, x[0], x[2]), hn::InterleaveUpper(kTag, x[0], x[2])};
  const Vec high[] = {hn::InterleaveLower(kTag, x[1], x[3]), hn::InterleaveUpper(kTag, x[1], x[3])};
  WEFT_UNROLL for (int i = 0; i < 2; ++i, to += 2 * to_stride) {
    store(hn::InterleaveLower(kTag, low[i], high[i]), to);
    store(hn::InterleaveUpper(kTag, low[i], high[i]), to + to_stride);
  }
}
#endif

/// For fewer rows than a vector has lanes, or fewer than four columns.
void transpose_edge(const float* from, int64_t from_stride, float* to, int64_t to_stride,
                    int64_t rows, int64_t columns) {
  for_each_vector(rows, [&](int64_t row, auto row_lanes) HWY_ATTR {
    for_each_vector(columns, [&](int64_t column, auto column_lanes) HWY_ATTR {
      Vec square[kLanes];
      WEFT_UNROLL for (int i = 0; i < kLanes; ++i) {
        square[i] =
            row + i < rows ? column_lanes.load(from + ((row + i) * from_stride) + column) : zero();
      }
      transpose_square(square);
      WEFT_UNROLL for (int i = 0; i < kLanes; ++i) {
        if (column + i < columns) row_lanes.store(square[i], to + ((column + i) * to_stride) + row);
      }
    });
  });
}

void transpose(const float* from, int64_t from_stride, float* to, int64_t to_stride, int64_t rows,
               int64_t columns) {
  if (kLanes == 1 || rows < kLanes || columns < 4)
    return transpose_edge(from, from_stride, to, to_stride, rows, columns);
#if HWY_TARGET != HWY_SCALAR
  // The last rows and columns overlap those before them.
  for (int64_t next = 0; next < rows; next += kLanes) {
    const int64_t row = std::min(next, rows - kLanes);
    const float* const band = from + (row * from_stride);
    for (int64_t column = 0; column < columns; column += 4) {
      if (column % kLine == 0 && row + (3 * kLanes) <= rows) {
        WEFT_UNROLL for (int i = 2 * kLanes; i < 3 * kLanes; ++i)
            prefetch(band + (i * from_stride) + column);
      }
      const int64_t first = std::min(column, columns - 4);
      transpose_four(band + first, from_stride, to + (first * to_stride) + row, to_stride);
    }
  }
#endif
}

const VectorLoops* loops() {
  static const VectorLoops table{
      .target_name = HWY_TARGET == HWY_AVX3 ? "AVX-512" : hwy::TargetName(HWY_TARGET),
      .block = kBlock,
      .run_machine = run_machine,
      .copy_rows = copy_rows,
      .pack_panels = pack_panels,
      .transpose = transpose,
  };
  return &table;
}

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(loops);
const VectorLoops& vector_loops() { return *HWY_DYNAMIC_DISPATCH(loops)(); }

}  // namespace weft::cpu
#endif
