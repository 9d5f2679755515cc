#include <weft/random.h>

#include <mutex>

#include "core/axes.h"
#include "core/error.h"
#include "ops/support.h"

// The generator is SplitMix64 (Steele, Lea and Flood, 2014). Its state only counts, and each number
// is a hash of the count, so every element of a draw can be computed independently.

namespace weft {
namespace {

using ir::Binary;

constexpr std::uint64_t kIncrement = 0x9e3779b97f4a7c15;

Tensor shift_right(const Tensor& x, int bits) { return ops::binary(Binary::shift_right, x, bits); }

Tensor fold(const Tensor& x, int bits) {
  return ops::binary(Binary::bitwise_xor, x, shift_right(x, bits));
}

Tensor hash(const Tensor& count) {
  return fold(fold(fold(count, 30) * 0xbf58476d1ce4e5b9U, 27) * 0x94d049bb133111ebU, 31);
}

/// Hashed, so that nearby seeds start far apart.
Tensor first_state(std::uint64_t seed) { return hash(full({}, seed, DType::u64)); }

Generator& default_generator() {
  static Generator generator(0);
  return generator;
}

Tensor random_bits(const Shape& shape, Generator& generator) {
  // Two threads must not both read the state before either has advanced it.
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const Tensor start = generator.state;
  generator.state.assign(start + ops::count_of(shape, DType::u64) * kIncrement);
  return hash(start + (arange(shape.numel(), DType::u64) + 1) * kIncrement);
}

int significand_bits(DType dtype) {
  return dtype == DType::f64 ? 53 : dtype == DType::f32 ? 24 : dtype == DType::f16 ? 11 : 8;
}

}  // namespace

Generator::Generator(std::uint64_t seed) : state(first_state(seed)) {}

void manual_seed(std::uint64_t seed) { default_generator().state.assign(first_state(seed)); }

Tensor uniform(const Shape& shape, const UniformOptions& options) {
  check_shape("uniform", shape);
  if (!is_floating(options.dtype)) fail("uniform", "needs a floating dtype, not {}", options.dtype);
  if (!(options.low <= options.high)) {
    fail("uniform", "low ({}) is not at most high ({})", options.low, options.high);
  }
  Generator& generator = options.generator != nullptr ? *options.generator : default_generator();
  const int bits = significand_bits(options.dtype);
  const Tensor steps = cast(shift_right(random_bits(shape, generator), 64 - bits),
                            ops::accumulation_dtype(options.dtype));
  const Tensor unit = steps * std::ldexp(1.0, -bits);
  return reshape(cast(unit * (options.high - options.low) + options.low, options.dtype), shape);
}

}  // namespace weft
