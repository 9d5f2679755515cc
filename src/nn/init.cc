#include <weft/nn/init.h>
#include <weft/ops.h>
#include <weft/random.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "core/axes.h"
#include "core/error.h"

namespace weft::nn::init {
namespace {

/// The dtype to draw in: 16 bits would leave too few different values.
DType wide_dtype(const Variable& variable) {
  if (!is_floating(variable.dtype()))
    fail("init", "the variable {} is not floating", variable.type());
  return std::max(variable.dtype(), DType::f32);
}

void set(Variable& variable, const Tensor& value) {
  variable.assign(cast(value, variable.dtype()));
}

double fan_of(const Variable& weight, Fan fan) {
  const Shape shape = weight.shape();
  if (shape.rank() < 2) fail("init", "the weight {} needs at least two axes", shape);
  const Dim count = shape[fan == Fan::in ? 1 : 0] * subshape(shape, 2, shape.rank()).numel();
  return std::max(static_cast<double>(count.value()), 1.0);
}

double mean_fan(const Variable& weight) {
  return (fan_of(weight, Fan::in) + fan_of(weight, Fan::out)) / 2;
}

void uniform_with_spread(Variable& weight, double stddev) {
  uniform(weight, -std::numbers::sqrt3 * stddev, std::numbers::sqrt3 * stddev);
}

/// By Gram and Schmidt. From normal draws, this makes every orientation as likely as any other.
void make_orthonormal(std::vector<double>& rows, std::size_t length) {
  const auto dot = [&](const double* a, const double* b) {
    return std::transform_reduce(a, a + length, b, 0.0);
  };
  for (double* row = rows.data(); row != rows.data() + rows.size(); row += length) {
    for (const double* earlier = rows.data(); earlier != row; earlier += length) {
      const double overlap = dot(row, earlier);
      for (std::size_t i = 0; i < length; ++i) row[i] -= overlap * earlier[i];
    }
    const double size = std::sqrt(dot(row, row));
    for (std::size_t i = 0; i < length; ++i) row[i] /= size;
  }
}

}  // namespace

void constant(Variable& variable, double value) {
  set(variable, full(variable.shape(), value, wide_dtype(variable)));
}

void uniform(Variable& variable, double low, double high) {
  set(variable, weft::uniform(variable.shape(), {low, high, wide_dtype(variable)}));
}

void normal(Variable& variable, double mean, double stddev) {
  set(variable, weft::normal(variable.shape(), {mean, stddev, wide_dtype(variable)}));
}

void trunc_normal(Variable& variable, double mean, double stddev, double low, double high) {
  const Blame op("trunc_normal");
  const auto below = [&](double x) {
    return std::erf((x - mean) / stddev / std::numbers::sqrt2) / 2;
  };
  if (!(below(high) - below(low) >= 0.01))
    op.fail("under 1 % of the draws of mean {} and stddev {} would lie from {} to {}", mean, stddev,
            low, high);
  const auto draw = [&] {
    return weft::normal(variable.shape(), {mean, stddev, wide_dtype(variable)});
  };
  const auto outside = [&](const Tensor& x) { return (x < low) | (x > high); };
  Tensor values = draw();
  for (weft::eval(values); any(outside(values)).item<bool>(); weft::eval(values))
    values = where(outside(values), draw(), values);
  set(variable, values);
}

void xavier_uniform(Variable& weight, double gain) {
  const Blame op("xavier_uniform");
  uniform_with_spread(weight, gain / std::sqrt(mean_fan(weight)));
}

void xavier_normal(Variable& weight, double gain) {
  const Blame op("xavier_normal");
  normal(weight, 0, gain / std::sqrt(mean_fan(weight)));
}

void kaiming_uniform(Variable& weight, double gain, Fan fan) {
  const Blame op("kaiming_uniform");
  uniform_with_spread(weight, gain / std::sqrt(fan_of(weight, fan)));
}

void kaiming_normal(Variable& weight, double gain, Fan fan) {
  const Blame op("kaiming_normal");
  normal(weight, 0, gain / std::sqrt(fan_of(weight, fan)));
}

void orthogonal(Variable& weight, double gain) {
  const Blame op("orthogonal");
  const auto columns = static_cast<std::int64_t>(fan_of(weight, Fan::in));
  const std::int64_t rows = weight.shape().numel().value() / columns;
  const auto [count, length] = std::minmax(rows, columns);
  std::vector<double> values =
      weft::normal({count, length}, {.dtype = wide_dtype(weight)}).to_vector<double>();
  make_orthonormal(values, length);
  const Tensor wide = tensor(std::move(values), {count, length}) * gain;
  set(weight, reshape(rows <= columns ? wide : transpose(wide), weight.shape()));
}

}  // namespace weft::nn::init
