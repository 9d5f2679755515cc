#pragma once

// One small network of each kind that must survive export to ONNX, at any batch size.

#include <weft/weft.h>

namespace weft::test {

struct ConvolutionalNet {
  static Shape sample() { return {3, 12, 12}; }

  nn::Conv2d stem{3, 8, 3, {.padding = 1}}, inner{8, 8, 3, {.padding = 1}};
  Variable centre{normal({8})}, spread{uniform({8}) + 0.5};
  nn::Linear head{72, 5};
  WEFT_FIELDS(stem, inner, centre, spread, head)

  Tensor operator()(const Tensor& images) const {
    const Tensor x = max_pool2d(relu(stem(images)), 2);
    const Tensor y = relu(x + batch_norm(inner(x), centre, spread, nn::eval));
    return softmax(head(flatten(avg_pool2d(y, 2), 1)));
  }
};

struct AttentionNet {
  static Shape sample() { return {6, 16}; }

  nn::Linear mixer{16, 48}, widen{16, 32}, narrow{32, 16};
  WEFT_FIELDS(mixer, widen, narrow)

  Tensor operator()(const Tensor& x) const {
    const Tensor parts =
        permute(reshape(mixer(layer_norm(x, {16})), {x.shape()[0], 6, 3, 2, 8}), {2, 0, 3, 1, 4});
    const Tensor seen = attention(parts[0], parts[1], parts[2], {.causal = true});
    const Tensor y = x + flatten(transpose(seen, 1, 2), 2);
    return y + narrow(gelu(widen(y)));
  }
};

struct RecurrentNet {
  static Shape sample() { return {7, 4}; }

  nn::Linear from_input{4, 24}, from_state{6, 24};
  WEFT_FIELDS(from_input, from_state)

  Tensor operator()(const Tensor& x) const {
    const auto cell = [&](const std::pair<Tensor, Tensor>& state, const Tensor& row) {
      const std::vector<Tensor> gates = chunk(row + from_state(state.first), 4, 1);
      const Tensor memory = sigmoid(gates[1]) * state.second + sigmoid(gates[0]) * tanh(gates[2]);
      const Tensor output = sigmoid(gates[3]) * tanh(memory);
      return std::pair(std::pair(output, memory), output);
    };
    const Tensor start = zeros({x.shape()[0], 6});
    return transpose(scan(cell, std::pair(start, start), transpose(from_input(x), 0, 1)).second, 0,
                     1);
  }
};

inline Shape batch_of(const Dim& size, const Shape& sample) {
  std::vector<Dim> dims = sample.dims();
  dims.insert(dims.begin(), size);
  return dims;
}

}  // namespace weft::test
