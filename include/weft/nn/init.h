#pragma once

// Each gives a floating variable new values from the default generator, by PyTorch's formula. A
// weight is [outputs, inputs, window...]. For other values, use `assign`.

#include <weft/variable.h>

#include <cstdint>

namespace weft::nn::init {

/// The gain that keeps the spread of values through a relu.
inline constexpr double kReluGain = 1.4142135623730951;

void constant(Variable& variable, double value);
void uniform(Variable& variable, double low = 0, double high = 1);
void normal(Variable& variable, double mean = 0, double stddev = 1);
/// Normal, with values outside the bounds drawn again. At least 1 % must lie inside them.
void trunc_normal(Variable& variable, double mean = 0, double stddev = 1, double low = -2,
                  double high = 2);

/// A variance of gain^2 over the mean of the fan in and the fan out.
void xavier_uniform(Variable& weight, double gain = 1);
void xavier_normal(Variable& weight, double gain = 1);

enum class Fan : std::uint8_t { in, out };

/// A variance of gain^2 over the fan.
void kaiming_uniform(Variable& weight, double gain = kReluGain, Fan fan = Fan::in);
void kaiming_normal(Variable& weight, double gain = kReluGain, Fan fan = Fan::in);

/// With all axes but the first flattened, its rows or its columns, whichever are fewer, are
/// orthogonal and have the gain as their length.
void orthogonal(Variable& weight, double gain = 1);

}  // namespace weft::nn::init
