#pragma once

#include <weft/weft.h>

/// Trains a network, exports it, and says whether the ONNX model has learned exclusive or.
inline bool learns_xor(const std::string& path) {
  using namespace weft;
  struct Mlp {
    nn::Linear hidden{2, 32}, head{32, 2};
    WEFT_FIELDS(hidden, head)

    Tensor operator()(const Tensor& x) const { return head(relu(hidden(x))); }
  } net;
  optim::AdamW adamw(net, {.lr = 0.05});
  const auto step = compile([&](Tensor x, Tensor labels) {
    return adamw.minimize([&] { return cross_entropy(net(x), labels); });
  });

  const Tensor x = tensor<float>({0, 0, 0, 1, 1, 0, 1, 1}, {4, 2}), labels = tensor({0, 1, 1, 0});
  for (int i = 0; i < 200; ++i) step(x, labels);
  save_onnx(path, net, {{DType::f32, {"batch", 2}}}, {.inputs = {"bits"}, .outputs = {"scores"}});
  const Tensor scores = load_onnx(path)(x);
  return cross_entropy(scores, labels).item<float>() < 0.01F && equal(argmax(scores, 1), labels);
}
