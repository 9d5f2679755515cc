// Resizing goes an axis at a time. Each result is a weighted sum of a few entries, from a table.

#include <algorithm>
#include <cmath>

#include "core/table.h"
#include "onnx/operators/families.h"

namespace weft::onnx {
namespace {

using X = const Tensor&;

struct Stretch {
  int axis;
  int64_t from, to;
  /// The scale is `top` / `bottom`. Whole numbers keep ties exact where sizes were given.
  double top, bottom;
  /// The region of interest.
  double start = 0, end = 1;

  double scale() const { return top / bottom; }
};

std::string_view mapping_of(O op) {
  if (op.opset() < 11) return "asymmetric";
  return op.choice("coordinate_transformation_mode",
                   {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

/// Where result `i` lies in the input.
double source_of(std::string_view mapping, const Stretch& s, double i) {
  const auto from = static_cast<double>(s.from), to = static_cast<double>(s.to);
  const double centre = (i + 0.5) * s.bottom / s.top;
  if (mapping == "asymmetric") return i * s.bottom / s.top;
  if (mapping == "tf_half_pixel_for_nn") return centre;
  if (mapping == "align_corners") return s.to == 1 ? 0 : i * (from - 1) / (to - 1);
  if (mapping == "half_pixel_symmetric") return ((from - (to / s.scale())) / 2) + centre - 0.5;
  if (mapping == "tf_crop_and_resize")
    return (from - 1) *
           (s.to == 1 ? (s.start + s.end) / 2 : s.start + (i * (s.end - s.start) / (to - 1)));
  return mapping == "pytorch_half_pixel" && s.to == 1 ? 0 : centre - 0.5;
}

Tensor take_nearest(O op, X x, const Stretch& s, const std::vector<double>& sources) {
  const std::string_view rounding =
      op.opset() >= 11
          ? op.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})
      : s.scale() < 1 ? "ceil"
                      : "floor";
  Ints places = map_each(sources, [&](double exact) {
    // A scale such as 0.6f is not quite what was meant, and rounding to its precision mends that.
    const double at = s.bottom == 1 ? static_cast<float>(exact) : exact;
    const double whole = rounding == "floor"               ? std::floor(at)
                         : rounding == "ceil"              ? std::ceil(at)
                         : rounding == "round_prefer_ceil" ? std::floor(at + 0.5)
                                                           : std::ceil(at - 0.5);
    return static_cast<int64_t>(std::clamp(whole, 0.0, static_cast<double>(s.from - 1)));
  });
  bool repeats = s.to % s.from == 0;
  for (int64_t i = 0; i < s.to && repeats; ++i) repeats = places[i] == i / (s.to / s.from);
  return repeats ? repeat_interleave(x, s.to / s.from, s.axis)
                 : take(x, tensor(std::move(places)), s.axis);
}

Tensor blend(O op, X x, const Stretch& s, const std::vector<double>& sources, bool is_cubic) {
  const double squeeze = op.flag("antialias") ? std::min(s.scale(), 1.0) : 1,
               a = op.real("cubic_coeff_a", -0.75);
  const auto weight_at = [&](double distance) {
    const double d = std::abs(distance) * squeeze;
    if (!is_cubic) return std::max(1 - d, 0.0);
    return d <= 1 ? cubic_near(d, a) : d < 2 ? cubic_far(d, a) : 0;
  };
  const auto reach = static_cast<int64_t>(std::ceil((is_cubic ? 2 : 1) / squeeze));
  const bool excludes_outside = op.flag("exclude_outside");
  std::vector<Ints> places = table_of<Ints>(2 * reach);
  std::vector<std::vector<double>> weights(2 * reach);
  for (const double source : sources) {
    const double at = std::clamp(source, -1.0, static_cast<double>(s.from));
    double total = 0;
    for (int64_t tap = 0; tap < 2 * reach; ++tap) {
      const int64_t place = static_cast<int64_t>(std::floor(at)) + 1 - reach + tap;
      const int64_t inside = places[tap].emplace_back(std::clamp<int64_t>(place, 0, s.from - 1));
      total += weights[tap].emplace_back(
          excludes_outside && inside != place ? 0 : weight_at(static_cast<double>(place) - at));
    }
    for (std::vector<double>& tap : weights) tap.back() /= total;
  }
  Tensor result;
  for (int64_t tap = 0; tap < 2 * reach; ++tap) {
    const Tensor weight = placed_at(cast(tensor(weights[tap]), x.dtype()), s.axis, x.rank());
    result = plus(take(x, tensor(places[tap]), s.axis) * weight, result);
  }
  return result;
}

void keep_aspect_ratio(O op, std::vector<Stretch>& stretches) {
  const std::string_view policy =
      op.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch" || stretches.empty()) return;
  const Stretch chosen = policy == "not_larger" ? std::ranges::min(stretches, {}, &Stretch::scale)
                                                : std::ranges::max(stretches, {}, &Stretch::scale);
  for (Stretch& s : stretches) {
    s.top = chosen.top;
    s.bottom = chosen.bottom;
    s.to = std::llround(static_cast<double>(s.from) * s.top / s.bottom);
  }
}

std::vector<double> scales_of(O op) {
  if (!op.has("scales")) return op.reals(op.opset() < 11 ? 1 : 2);
  const auto& listed = op.get<std::vector<float>>("scales");
  return {listed.begin(), listed.end()};
}

std::vector<Stretch> stretches_of(O op) {
  const Tensor& x = op[0];
  const std::vector<int> axes =
      resolve_axes("axes", op.ints("axes", axes_from(0, x.rank())), x.shape());
  const bool has_sizes = op.has(3) && op[3].numel() > 0;
  const std::vector<double> given = has_sizes ? op.reals(3) : scales_of(op);
  const bool crops = mapping_of(op) == "tf_crop_and_resize";
  const std::vector<double> region = crops ? op.reals(1) : std::vector<double>();
  if (given.size() != axes.size() || (crops && region.size() != 2 * axes.size()))
    op.fail("its sizes, scales or region do not fit {} axes", axes.size());
  std::vector<Stretch> stretches;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int64_t from = x.size(axes[i]);
    const double to =
        has_sizes ? given[i] : static_cast<float>(from) * static_cast<float>(given[i]);
    constexpr double kLongestAxis = 1 << 25;  // Tracing makes tables of this length.
    if (!(to >= 0 && (to <= kLongestAxis || to == static_cast<double>(from))) ||
        (from == 0 && to > 0))
      op.fail("cannot resize {} entries to {}", from, to);
    stretches.push_back({axes[i], from, static_cast<int64_t>(to), given[i],
                         has_sizes ? static_cast<double>(from) : 1, crops ? region[i] : 0,
                         crops ? region[axes.size() + i] : 1});
  }
  if (has_sizes) keep_aspect_ratio(op, stretches);
  return stretches;
}

Tensor resize(O op) {
  const std::string_view mode = op.choice("mode", {"nearest", "linear", "bilinear", "cubic"}),
                         mapping = mapping_of(op);
  const bool rounds = mode != "nearest" && !is_floating(op[0].dtype());
  Tensor x = rounds ? cast(op[0], DType::f32) : wide(op[0]), is_outside;
  std::vector<Stretch> stretches = stretches_of(op);
  // The last axis is gathered an element at a time, so it goes while the tensor is smallest.
  std::ranges::stable_sort(stretches, {}, [](const Stretch& s) {
    return s.to > s.from ? -s.axis : s.axis - kMaxRank * 2;
  });
  for (const Stretch& s : stretches) {
    if (s.to == 0) x = narrow(x, s.axis, 0, 0);
    if (s.to == 0 || (s.scale() == 1 && s.start == 0 && s.end == 1)) continue;
    std::vector<double> sources = table_of<double>(s.to);
    for (int64_t i = 0; i < s.to; ++i) sources[i] = source_of(mapping, s, static_cast<double>(i));
    x = mode == "nearest" ? take_nearest(op, x, s, sources)
                          : blend(op, x, s, sources, mode == "cubic");
    if (mapping != "tf_crop_and_resize") continue;
    const auto outside = map_each(
        sources, [&](double at) { return at < 0 || at > static_cast<double>(s.from - 1); });
    const Tensor flags = placed_at(tensor(outside), s.axis, x.rank());
    is_outside = is_outside.defined() ? is_outside | flags : flags;
  }
  if (is_outside.defined()) x = where(is_outside, op.real("extrapolation_value", 0), x);
  return cast(rounds ? round(x) : x, op[0].dtype());
}

}  // namespace

Family resize_operators() {
  return {
      {"Resize", resize, {.reads = {1, 2, 3}}},
      {"Upsample", resize, {.reads = {1}, .since = 7}},
  };
}

}  // namespace weft::onnx
