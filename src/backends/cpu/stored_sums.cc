#include "backends/cpu/stored_sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/stored_sums.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/finish-inl.h"

#undef WEFT_FOR_EACH_ROW
#define WEFT_FOR_EACH_ROW WEFT_UNROLL for (int r = 0; r < kRows; ++r)

HWY_BEFORE_NAMESPACE();
namespace weft::cpu::HWY_NAMESPACE {
namespace {

/// Wraps to the narrow type.
template <class Narrow>
HWY_INLINE void store_narrow(Ints x, std::byte* to, int64_t count) {
  const hn::Rebind<Narrow, Tag> tag;
  const auto narrow =
      hn::DemoteTo(tag, hn::And(x, splat<std::int32_t>(std::numeric_limits<Narrow>::max())));
  if (count == kLanes) return hn::StoreU(narrow, tag, reinterpret_cast<Narrow*>(to));
  Narrow lanes[kLanes];
  hn::StoreU(narrow, tag, lanes);
  std::copy_n(lanes, count, reinterpret_cast<Narrow*>(to));
}

/// One vector of each row at a time, so that the rows share each test and each column's operands.
/// If there are fewer rows, the last is repeated.
template <int kRows>
class Finishing {
 public:
  HWY_INLINE Finishing(const StoredSums& sums, const Finish& finish, std::byte* c,
                       const int64_t* c_rows, bool adds_c)
      : sums_(sums), finish_(finish), c_(c), adds_c_(adds_c) {
    WEFT_FOR_EACH_ROW c_rows_[r] = c_rows[source_row(r)];
  }

  HWY_INLINE void run() {
    for_each_vector(sums_.columns, [&](int64_t column, auto lanes) HWY_ATTR {
      Vec values[kRows][1];
      WEFT_FOR_EACH_ROW values[r][0] =
          load(static_cast<const float*>(sums_.first) + (source_row(r) * sums_.pitch) + column);
      if (sums_.are_integers) {
        total_integers(values, column, lanes);
      } else if (adds_c_) {
        WEFT_FOR_EACH_ROW values[r][0] += lanes.load(place(r, column));
      }
      apply(finish_, values, c_rows_, lanes);
      if (finish_.integer != nullptr && finish_.integer->result_bytes < 4) {
        if (finish_.integer->curve != nullptr) bend(values, finish_.integer->curve);
        requantize(values, *finish_.integer, column);
      } else {
        WEFT_FOR_EACH_ROW lanes.store(values[r][0], place(r, column));
      }
      finish_.move(kLanes, kLanes);
    });
  }

 private:
  using Values = Vec[kRows][1];

  HWY_INLINE int64_t source_row(int r) const { return std::min<int64_t>(r, sums_.rows - 1); }
  HWY_INLINE float* place(int r, int64_t column) const {
    return reinterpret_cast<float*>(c_) + c_rows_[r] + column;
  }

  /// The values hold the bits of integers until they are converted.
  template <class Lanes>
  HWY_INLINE void total_integers(Values& values, int64_t column, const Lanes& lanes) const {
    const auto load_ints = [&](const void* from) HWY_ATTR {
      return as_ints(lanes.load(static_cast<const float*>(from)));
    };
    const auto add = [&](int r, Ints term) HWY_ATTR {
      values[r][0] = as_floats(hn::Add(as_ints(values[r][0]), term));
    };
    if (adds_c_) {
      WEFT_FOR_EACH_ROW add(r, load_ints(place(r, column)));
    }
    if (sums_.row_totals != nullptr) {
      WEFT_FOR_EACH_ROW add(r, hn::Mul(splat<std::int32_t>(-sums_.row_totals[source_row(r)]),
                                       load_ints(sums_.zeros + column)));
    }
    if (finish_.integer == nullptr) return;
    const IntegerFinish& steps = *finish_.integer;
    Ints term = zero<std::int32_t>();
    if (steps.offsets != nullptr) term = load_ints(steps.offsets + finish_.column);
    if (steps.bias != nullptr) term = hn::Add(term, load_ints(steps.bias + finish_.column));
    WEFT_FOR_EACH_ROW add(r, term);
    if (!steps.converts_to_f32) return;
    const Vec scale =
        steps.scales != nullptr ? lanes.load(steps.scales + finish_.column) : splat(steps.scale);
    WEFT_FOR_EACH_ROW values[r][0] = hn::ConvertTo(Tag(), as_ints(values[r][0])) * scale;
  }

  HWY_INLINE void bend(Values& values, Curve curve) const {
    HWY_ALIGN float stored[kRows * kLanes];
    int64_t rows[kRows];
    WEFT_FOR_EACH_ROW {
      rows[r] = int64_t{r} * kLanes;
      store(values[r][0], stored + rows[r]);
    }
    curve(stored, rows, kRows, kLanes, finish_.slope);
    WEFT_FOR_EACH_ROW values[r][0] = load(stored + rows[r]);
  }

  HWY_INLINE void requantize(const Values& values, const IntegerFinish& steps,
                             int64_t column) const {
    const Vec divisor = splat(steps.divisor), middle = splat(steps.zero), low = splat(steps.lowest),
              high = splat(steps.lowest + 255);
    const Ints subtrahend = splat<std::int32_t>(steps.subtrahend);
    const int64_t count = std::min<int64_t>(sums_.columns - column, kLanes);
    Ints results[kRows];
    WEFT_FOR_EACH_ROW {
      const Vec x = hn::Round(values[r][0] / divisor) + middle;
      const Vec bounded = hn::IfThenZeroElse(hn::IsNaN(x), hn::Min(hn::Max(x, low), high));
      results[r] = hn::Sub(hn::ConvertTo(TagOf<std::int32_t>(), bounded), subtrahend);
    }
    if (steps.result_bytes == 1) {
      WEFT_FOR_EACH_ROW store_narrow<std::uint8_t>(results[r], c_ + c_rows_[r] + column, count);
    } else {
      WEFT_FOR_EACH_ROW store_narrow<std::uint16_t>(results[r], c_ + (2 * (c_rows_[r] + column)),
                                                    count);
    }
  }

  StoredSums sums_;
  Finish finish_;
  std::byte* c_;
  int64_t c_rows_[kRows];
  bool adds_c_;
};

HWY_FLATTEN void finish_rows(const StoredSums& sums, const Finish& finish, std::byte* c,
                             const int64_t* c_rows, bool adds_c) {
  if (sums.rows == 1) return Finishing<1>(sums, finish, c, c_rows, adds_c).run();
  Finishing<StoredSums::kMostRows>(sums, finish, c, c_rows, adds_c).run();
}

FinishSums find_finish_sums() { return finish_rows; }

}  // namespace
}  // namespace weft::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace weft::cpu {

HWY_EXPORT(find_finish_sums);
FinishSums finish_sums() { return HWY_DYNAMIC_DISPATCH(find_finish_sums)(); }

}  // namespace weft::cpu
#endif
