#include "support/inputs.h"

#include <weft/ops.h>

#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

namespace weft::test {
namespace {

std::size_t count_of(const Shape& shape) { return static_cast<std::size_t>(shape.numel().value()); }

double draw_number(const Input& input, Grain grain, Dice& dice) {
  if (input.dtype) {
    return static_cast<double>(dice.between(std::llround(input.low), std::llround(input.high)));
  }
  if (const std::size_t special = dice.below(12); special < input.specials.size()) {
    return input.specials[special];
  }
  const double value = dice.real(input.low, input.high);
  return grain == Grain::coarse ? std::round(value * 64) / 64 : value;
}

Tensor draw_integers(const Shape& shape, DType dtype, Dice& dice) {
  const std::size_t width = size_of(dtype);
  std::vector<std::byte> bytes(count_of(shape) * width);
  for (std::size_t at = 0; at < bytes.size(); at += width) {
    std::uint64_t bits = dice.one_in(2) ? dice.below(7) - 3 : dice.bits();
    if (dtype == DType::boolean) bits &= 1;
    std::memcpy(&bytes[at], &bits, width);
  }
  return from_bytes(bytes, shape, dtype);
}

/// Each row is the start of a fresh shuffle of the range.
Tensor draw_distinct(const Input& input, Dice& dice) {
  std::vector<double> deck(std::llround(input.high - input.low) + 1);
  std::iota(deck.begin(), deck.end(), input.low);
  std::vector<double> values(count_of(input.sizes));
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::size_t dealt = i % input.sizes.back();
    std::swap(deck[dealt], deck[dealt + dice.below(deck.size() - dealt)]);
    values[i] = deck[dealt];
  }
  return stored(std::move(values), input.sizes, input.dtype.value());
}

}  // namespace

Tensor draw(const Input& input, DType dtype, Grain grain, Dice& dice) {
  if (input.distinct) return draw_distinct(input, dice);
  if (!input.dtype && !is_floating(dtype)) return draw_integers(input.sizes, dtype, dice);
  std::vector<double> values(count_of(input.sizes));
  for (double& value : values) value = draw_number(input, grain, dice);
  return stored(std::move(values), input.sizes, input.dtype.value_or(dtype));
}

Tensors draw(const std::vector<Input>& inputs, DType dtype, Grain grain, Dice& dice) {
  Tensors tensors;
  for (const Input& input : inputs) tensors.push_back(draw(input, dtype, grain, dice));
  return tensors;
}

Tensor stored(std::vector<double> values, const Shape& shape, DType dtype) {
  if (dtype == DType::f32) return tensor(std::vector<float>(values.begin(), values.end()), shape);
  const Tensor converted = cast(tensor(std::move(values), shape), dtype);
  return from_bytes(converted.bytes(), shape, dtype);
}

Tensor floats(std::vector<double> values) {
  const Shape shape{values.size()};
  return stored(std::move(values), shape);
}

Tensor counting(const Shape& shape) {
  std::vector<double> values(count_of(shape));
  std::iota(values.begin(), values.end(), 0.0);
  return stored(std::move(values), shape);
}

Tensor noise(const Sizes& sizes, std::uint64_t seed) {
  Dice dice(seed);
  return draw(Input{sizes}, DType::f32, Grain::fine, dice);
}

Tensor random_labels(std::int64_t count, std::int64_t classes, std::uint64_t seed) {
  Dice dice(seed);
  const Input labels{{count}, 0, static_cast<double>(classes - 1), DType::i64};
  return draw(labels, DType::i64, Grain::fine, dice);
}

}  // namespace weft::test
