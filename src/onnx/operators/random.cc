// Random numbers come from the default generator, whatever seed a node names.

#include <weft/random.h>

#include "onnx/operators/families.h"

namespace weft::onnx {
namespace {

TensorType drawn_type(O op) {
  if (!op.has(0)) return {op.dtype("dtype", DType::f32), op.get<Ints>("shape")};
  return {op.dtype("dtype", op[0].dtype()), op[0].shape()};
}

Tensor draw_uniform(O op) {
  const auto [dtype, shape] = drawn_type(op);
  return uniform(shape, {.low = op.real("low", 0), .high = op.real("high", 1), .dtype = dtype});
}

Tensor draw_normal(O op) {
  const auto [dtype, shape] = drawn_type(op);
  return normal(shape, {.mean = op.real("mean", 0), .stddev = op.real("scale", 1), .dtype = dtype});
}

Tensor multinomial(O op) {
  const Shape each{op[0].size(0), op.count("sample_size", 1), op[0].size(1)};
  return categorical(broadcast_to(unsqueeze(op[0], 1), each),
                     {.dtype = op.dtype("dtype", DType::i32)});
}

Values drop_out(O op) {
  const Tensor& x = op[0];
  const DType mask_dtype = op.opset() < 10 ? x.dtype() : DType::boolean;
  if (!op.has(2) || op.integer(2) == 0) return {x, ones(x.shape(), mask_dtype)};
  const Tensor ratio = op.has(1) ? cast(op[1], DType::f32) : full({}, 0.5);
  const Tensor kept = uniform(x.shape()) >= ratio;
  return {where(kept, x / (1 - ratio), 0), kept};
}

}  // namespace

Family random_operators() {
  const Traits random{.is_random = true};
  return {
      {"RandomUniform", draw_uniform, random},
      {"RandomUniformLike", draw_uniform, random},
      {"RandomNormal", draw_normal, random},
      {"RandomNormalLike", draw_normal, random},
      {"Bernoulli", [](O op) { return bernoulli(op[0], {.dtype = drawn_type(op).dtype}); }, random},
      {"Multinomial", multinomial, random},
      {"Dropout", drop_out, {.reads = {2}, .is_random = true}},
  };
}

}  // namespace weft::onnx
