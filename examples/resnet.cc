// Trains a residual network on Fashion-MNIST. Stop it at any time: the next run goes on from
// out/resnet.checkpoint, and ends with the same weights as if it had never stopped.
//
//     resnet [EPOCHS [DATA_FOLDER]]

#include <weft/weft.h>

#include <cstdio>
#include <filesystem>

#include "arguments.h"

using namespace weft;

namespace {

const char* const kCheckpoint = "out/resnet.checkpoint";
constexpr int kStepsPerCheckpoint = 100;

nn::Sequential conv_and_norm(int inputs, int outputs) {
  return nn::Sequential(nn::Conv2d(inputs, outputs, 3, {.padding = 1, .bias = false}),
                        nn::BatchNorm(outputs));
}

/// Widens the image and halves its sides, and then adds a residual branch.
struct Stage {
  Stage(int inputs, int width)
      : widen(conv_and_norm(inputs, width)),
        branch(conv_and_norm(width, width), relu, conv_and_norm(width, width)) {}

  Tensor operator()(const Tensor& image, nn::Mode mode) const {
    const Tensor x = max_pool2d(relu(widen(image, mode)), 2);
    return relu(x + branch(x, mode));
  }

  nn::Sequential widen, branch;
  WEFT_FIELDS(widen, branch)
};

struct ResNet {
  Stage stage1{1, 24}, stage2{24, 48};
  nn::Linear head{48 * 7 * 7, 10};
  WEFT_FIELDS(stage1, stage2, head)

  Tensor operator()(const Tensor& images, nn::Mode mode) const {
    return head(flatten(stage2(stage1(images, mode), mode), 1));
  }
};

double percent_correct(const ResNet& net, const data::LabelledImages& set) {
  double correct = 0;
  for (auto [images, labels] : data::Batches({set.images, set.labels}, {.batch_size = 250}))
    correct += sum(argmax(net(images, nn::eval), 1) == labels).item<double>();
  return 100 * correct / static_cast<double>(set.labels.size(0));
}

void train(ResNet& net, const data::Mnist& mnist, int epochs) {
  data::Batches batches({mnist.train.images, mnist.train.labels},
                        {.batch_size = 64, .shuffle = true});
  const std::int64_t steps = epochs * batches.size(), warming = steps / 10;
  optim::AdamW adamw(net, {.lr = 4e-3, .weight_decay = 0.05},
                     {.schedule = optim::warm_up(warming, optim::linear_decay(steps - warming))});
  const auto step = compile([&](const Tensor& images, const Tensor& labels) {
    return adamw.minimize(
        [&] { return cross_entropy(net(images, nn::train), labels, {.label_smoothing = 0.1}); });
  });

  if (std::filesystem::exists(kCheckpoint)) {
    load_checkpoint(kCheckpoint, net, adamw, batches);
    std::printf("resuming after %d whole epochs\n", static_cast<int>(batches.epoch()));
  }
  while (batches.epoch() < epochs) {
    for (int taken = 0; auto [images, labels] : batches) {
      step(images, labels);
      if (++taken % kStepsPerCheckpoint == 0) save_checkpoint(kCheckpoint, net, adamw, batches);
    }
    save_checkpoint(kCheckpoint, net, adamw, batches);
    std::printf("epoch %d/%d  test accuracy %.2f %%\n", static_cast<int>(batches.epoch()), epochs,
                percent_correct(net, mnist.test));
    std::fflush(stdout);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 3) throw Error("usage: resnet [EPOCHS [DATA_FOLDER]]");
  const int epochs = argc > 1 ? parse_count(argv[1]) : 3;
  const data::Mnist mnist =
      data::load_mnist(argc > 2 ? argv[2] : "/usr/share/datasets/fashion-mnist");
  std::filesystem::create_directories("out");
  ResNet net;
  train(net, mnist, epochs);
  save("out/resnet.safetensors", net);
  std::printf("wrote out/resnet.safetensors\n");
} catch (const std::exception& error) {
  std::fprintf(stderr, "resnet: %s\n", error.what());
  return 1;
}
