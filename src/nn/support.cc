#include "nn/support.h"

#include <weft/ops/create.h>
#include <weft/random.h>

#include <cmath>

#include "core/error.h"

namespace weft::nn {

Shape checked_shape(std::string_view layer, const Shape& shape) {
  for (const std::int64_t size : shape.sizes()) {
    if (size < 0) fail(layer, "its weight would be {}, which has a negative size", shape);
  }
  return shape;
}

double checked_dropout(std::string_view layer, double p) {
  if (!(p >= 0 && p <= 1)) fail(layer, "the dropout must be from 0 to 1, but is {}", p);
  return p;
}

Variable drawn_for_fan(std::string_view layer, const Shape& shape, std::int64_t fan) {
  const double bound = fan > 0 ? std::sqrt(1 / static_cast<double>(fan)) : 0;
  return Variable(uniform(checked_shape(layer, shape), {.low = -bound, .high = bound}));
}

std::optional<Variable> filled_if(bool wanted, std::string_view layer, const Shape& shape,
                                  double value) {
  if (!wanted) return std::nullopt;
  return Variable(full(checked_shape(layer, shape), value));
}

}  // namespace weft::nn
