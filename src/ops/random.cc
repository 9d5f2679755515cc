#include <weft/random.h>

#include <numbers>

#include "ir/cell.h"
#include "ops/support.h"

// The generator is SplitMix64 (Steele, Lea and Flood, 2014). Its state only counts, and each number
// is a hash of the count, so every element of a draw can be computed independently.

namespace weft {
namespace {

constexpr std::uint64_t kIncrement = 0x9e3779b97f4a7c15;

Tensor mix(const Tensor& x, int bits) { return x ^ shift_right(x, bits); }

Tensor hash(const Tensor& count) {
  return mix(mix(mix(count, 30) * 0xbf58476d1ce4e5b9U, 27) * 0x94d049bb133111ebU, 31);
}

/// Hashed, so that nearby seeds start far apart.
Tensor first_state(std::uint64_t seed) { return hash(full({}, seed, DType::u64)); }

/// The counts of a draw, from `first`. A compiled function keeps what is constant, so a large draw
/// is made of two short tables, for the outer axes and the inner ones.
Tensor counts_from(const Tensor& first, const Shape& shape) {
  constexpr std::int64_t kLongRow = 256;
  int axis = shape.rank();
  while (axis > 0 && subshape(shape, axis, shape.rank()).numel().factor() < kLongRow) --axis;
  const Shape outer = subshape(shape, 0, axis), inner = subshape(shape, axis, shape.rank());
  const Tensor along = reshape(arange(inner.numel(), DType::u64) * kIncrement, inner);
  if (axis == 0) return along + first;
  const Tensor starts =
      arange(outer.numel(), DType::u64) * (ops::count_of(inner, DType::u64) * kIncrement) + first;
  return reshape(starts, outer + ops::unit_shape(inner.rank())) + along;
}

Tensor random_bits(const Shape& shape, Generator* given) {
  check_shape("random", shape);
  Generator& generator = given != nullptr ? *given : default_generator();
  const Tensor start = transaction([&] {
    const Tensor state = generator.state;
    generator.state.assign(state + ops::count_of(shape, DType::u64) * kIncrement);
    return std::vector{state};
  })[0];
  return hash(counts_from(start + kIncrement, shape));
}

int significand_bits(DType dtype) {
  return dtype == DType::f64 ? 53 : dtype == DType::f32 ? 24 : dtype == DType::f16 ? 11 : 8;
}

/// From 0 up to but not including 1, in steps that `dtype` holds exactly. It takes the top bits.
Tensor to_unit(const Tensor& bits, DType dtype) {
  const int count = significand_bits(dtype);
  const Tensor steps =
      cast(shift_right(bits, 64 - count), dtype == DType::f64 ? DType::i64 : DType::i32);
  return cast(steps, ops::accumulation_dtype(dtype)) * std::ldexp(1.0, -count);
}

void require_floating(DType dtype) {
  if (!is_floating(dtype)) fail("random", "needs a floating dtype, not {}", dtype);
}

/// Whether each draw falls below its probability.
Tensor chance(const Tensor& probabilities, Generator* generator) {
  const Tensor p = ops::widened(stop_gradient(probabilities));
  return to_unit(random_bits(p.shape(), generator), p.dtype()) < p;
}

}  // namespace

Generator::Generator(std::uint64_t seed) : state(first_state(seed)) {
  ir::Cell::of(state)->is_generator = true;
}

Generator& default_generator() {
  static Generator generator(0);
  return generator;
}

void manual_seed(std::uint64_t seed) { default_generator().state.assign(first_state(seed)); }

Tensor uniform(const Shape& shape, const UniformOptions& options) {
  const Blame op("uniform");
  require_floating(options.dtype);
  if (!(options.low <= options.high))
    op.fail("low ({}) is not at most high ({})", options.low, options.high);
  const Tensor unit = to_unit(random_bits(shape, options.generator), options.dtype);
  return cast(unit * (options.high - options.low) + options.low, options.dtype);
}

// The Box-Muller transform. One word has the bits for both of its f32 draws.
Tensor normal(const Shape& shape, const NormalOptions& options) {
  const Blame op("normal");
  require_floating(options.dtype);
  if (!(options.stddev >= 0)) op.fail("stddev must be at least 0, but is {}", options.stddev);
  const DType wide = ops::accumulation_dtype(options.dtype);
  const Tensor bits = random_bits(shape, options.generator);
  const Tensor more_bits =
      wide == DType::f64 ? random_bits(shape, options.generator) : shift_left(bits, 32);
  const Tensor radius = sqrt(log(1 - to_unit(bits, wide)) * -2);
  return cast(cos(to_unit(more_bits, wide) * (2 * std::numbers::pi)) * radius * options.stddev +
                  options.mean,
              options.dtype);
}

Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape,
               const DrawOptions& options) {
  const Blame op("randint");
  if (low >= high) op.fail("low ({}) is not below high ({})", low, high);
  const DType dtype = options.dtype.value_or(DType::i64);
  for (const std::int64_t end : {low, high - 1}) check_fits("randint", end, dtype);
  const std::uint64_t count = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  const Tensor bits = random_bits(shape, options.generator);
  // The top half of the 128-bit bits * count, from 32-bit parts. Its bias is below count / 2^64.
  constexpr std::uint64_t kLowHalf = 0xFFFF'FFFF;
  const Tensor upper = shift_right(bits, 32), lower = bits & kLowHalf;
  const Tensor carried = upper * (count & kLowHalf) + shift_right(lower * (count & kLowHalf), 32);
  Tensor steps = shift_right(carried, 32);
  if (const std::uint64_t count_upper = count >> 32; count_upper != 0)
    steps =
        steps + upper * count_upper + shift_right(lower * count_upper + (carried & kLowHalf), 32);
  return cast(cast(steps, DType::i64) + low, dtype);
}

Tensor bernoulli(const Tensor& probabilities, const DrawOptions& options) {
  const Blame op("bernoulli");
  ops::require_floating(probabilities);
  return cast(chance(probabilities, options.generator),
              options.dtype.value_or(probabilities.dtype()));
}

Tensor permutation(Dim count, const DrawOptions& options) {
  const Blame op("permutation");
  const DType dtype = options.dtype.value_or(DType::i64);
  if (count.factor() > 0) check_fits("permutation", count.factor() - 1, dtype);
  return cast(argsort(random_bits({count}, options.generator)), dtype);
}

// The class whose share of the running total holds the draw.
Tensor categorical(const Tensor& logits, const DrawOptions& options) {
  const Blame op("categorical");
  ops::require_floating(logits);
  if (logits.rank() == 0 || logits.shape()[-1] == 0)
    op.fail("the logits {} have no classes", logits.shape());
  const Tensor totals = cumsum(softmax(ops::widened(stop_gradient(logits))), -1);
  const Tensor whole = amax(totals, -1, ops::kKeepDims);
  const Tensor draws =
      to_unit(random_bits(whole.shape(), options.generator), totals.dtype()) * whole;
  const DType counter = ops::counter_for(logits.shape()[-1]);
  const Tensor classes = sum(cast(totals <= draws, counter), -1);
  const ir::Check check{Blame::current(), "a row of logits is all -inf, or has a NaN or +inf", {}};
  // The sum is about 1, or else NaN.
  const Tensor is_valid = ir::emit(check, {squeeze(whole, -1) > 0});
  return cast(where(is_valid, classes, 0), options.dtype.value_or(DType::i64));
}

Tensor dropout(const Tensor& x, double p, nn::Mode mode, const DropoutOptions& options) {
  const Blame op("dropout");
  ops::require_floating(x);
  if (!(p >= 0 && p <= 1)) op.fail("the probability must be from 0 to 1, but is {}", p);
  if (mode == nn::eval || p == 0) return x;
  return ops::rounded_once(x, [&](const Tensor& v) {
    return v * (cast(chance(full_like(v, 1 - p), options.generator), v.dtype()) *
                (p < 1 ? 1 / (1 - p) : 0));
  });
}

}  // namespace weft
