#pragma once

// The parts that the models share. Unlike those of `nn`, they start from a checkpoint's values.

#include <weft/module.h>
#include <weft/nn/quantized.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace weft::models {

class Checkpoint;

/// How a language model holds its matrices. `stored` keeps bf16, and takes all else as f32.
enum class Weights : std::uint8_t { stored, f32, bf16, int8, int4 };

using Activation = Tensor (*)(const Tensor&);

/// A matrix [out, in], floating or quantized, as a linear layer or as a table. Results are f32.
struct Dense {
  Tensor operator()(const Tensor& x) const;
  Tensor rows(const Tensor& indices) const;

  std::optional<Variable> weight = {}, bias = {};
  std::optional<nn::QuantizedLinear> quantized = {};
  WEFT_FIELDS(weight, bias, quantized)
};

struct LayerNorm {
  Tensor operator()(const Tensor& x) const;

  Variable weight, bias;
  double eps;
  WEFT_FIELDS(weight, bias)
};

struct HeadOptions {
  /// Replaces the folder's classifier, if it has one, by an untrained one with this many classes.
  std::optional<std::int64_t> classes = std::nullopt;
};

/// The last layer of a classifier.
struct Head {
  Tensor operator()(const Tensor& features) const;

  Variable weight, bias;
  /// The name of each class.
  std::vector<std::string> labels;
  WEFT_FIELDS(weight, bias)
};

}  // namespace weft::models
