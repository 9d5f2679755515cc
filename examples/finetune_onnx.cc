// Puts a new head on an ONNX image model, trains both on new classes, and writes out/tuned.onnx.
//
//     finetune_onnx [MODEL.onnx [PICTURE_FOLDER]]
//
// The model takes any number of square pictures, and the folder has a subfolder for each class.
// Without a model it first trains and exports a small one. Without a folder it draws stripes.

#include <weft/weft.h>

#include <cstdio>
#include <filesystem>
#include <numbers>

using namespace weft;

namespace {

/// Noisy stripes, whose class is their direction.
data::LabelledImages draw_stripes(int count, int classes, const data::ImageFolderOptions& form) {
  const Tensor labels = randint(0, classes, {count});
  const Tensor angles = reshape(labels, {count, 1, 1, 1}) * (std::numbers::pi / classes);
  const Tensor across = arange(form.size), down = unsqueeze(across, 1);
  const Tensor phases = uniform({count, 1, 1, 1}, {.high = 2 * std::numbers::pi});
  const Tensor stripes = sin(across * cos(angles) + down * sin(angles) + phases);
  return {stripes + normal({count, form.channels, form.size, form.size}, {.stddev = 0.5}), labels};
}

/// All of it, in a random order.
data::LabelledImages read_folder(const std::string& path, const data::ImageFolderOptions& form) {
  const data::ImageFolder folder(path, form);
  const data::Batches whole(folder, {.batch_size = folder.size(), .shuffle = true});
  const auto [images, labels] = *whole.begin();
  return {images, labels};
}

template <class Net>
void train(const Net& net, optim::Optimizer& optimizer, const data::LabelledImages& set) {
  const auto step = compile([&](const Tensor& images, const Tensor& labels) {
    return optimizer.minimize([&] { return cross_entropy(net(images), labels); });
  });
  const data::Batches batches({set.images, set.labels}, {.batch_size = 16, .shuffle = true});
  while (batches.epoch() < 10) {
    for (auto [images, labels] : batches) step(images, labels);
  }
}

/// Stands in for a model from elsewhere. It knows four directions.
std::string export_pretrained() {
  const auto average = [](const Tensor& x) { return mean(x, {2, 3}); };
  nn::Sequential net(nn::Conv2d(1, 16, 5, {.stride = 2}), relu, nn::Conv2d(16, 32, 3), relu,
                     average, nn::Linear(32, 4));
  optim::Adam adam(net, {.lr = 3e-3});
  train(net, adam, draw_stripes(320, 4, {.size = 16, .channels = 1}));
  save_onnx("out/pretrained.onnx", net, {{DType::f32, {"batch", 1, 16, 16}}});
  return "out/pretrained.onnx";
}

data::ImageFolderOptions picture_form(const OnnxModel& model) {
  const std::optional<Shape>& shape = model.inputs().at(0).shape;
  if (!shape || shape->rank() != 4)
    throw Error("the model must take [batch, channels, side, side]");
  return {.size = (*shape)[2].value(), .channels = static_cast<int>((*shape)[1].value())};
}

struct Classifier {
  OnnxModel body;
  nn::Linear head;
  WEFT_FIELDS(body, head)

  Tensor operator()(const Tensor& images) const { return head(flatten(body(images), 1)); }
};

data::LabelledImages rows_of(const data::LabelledImages& set, std::int64_t from, std::int64_t to) {
  return {slice(set.images, 0, from, to), slice(set.labels, 0, from, to)};
}

void fine_tune(OnnxModel body, const data::LabelledImages& set) {
  const std::int64_t count = set.labels.size(0), cut = count * 4 / 5;
  const data::LabelledImages seen = rows_of(set, 0, cut), unseen = rows_of(set, cut, count);
  const Tensor one_picture = slice(set.images, 0, 0, 1);
  const std::int64_t features = body(one_picture).numel();
  Classifier net{std::move(body), nn::Linear(features, amax(set.labels).item<int>() + 1)};
  const auto print_accuracy = [&](const char* when) {
    std::printf("accuracy on unseen pictures %s: %.1f %%\n", when,
                100 * accuracy(net(unseen.images), unseen.labels).item<double>());
  };

  print_accuracy("before");
  // Smaller steps keep the body from forgetting what it knows.
  optim::AdamW adamw(net, {.lr = 0.01}, {.groups = {{.variables = net.body, .lr_scale = 0.1}}});
  train(net, adamw, seen);
  print_accuracy("after");
  save_onnx("out/tuned.onnx", net, {one_picture.type()});
  std::printf("wrote out/tuned.onnx\n");
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 3) throw Error("usage: finetune_onnx [MODEL.onnx [PICTURE_FOLDER]]");
  std::filesystem::create_directories("out");
  OnnxModel model = load_onnx(argc > 1 ? argv[1] : export_pretrained());
  const data::ImageFolderOptions form = picture_form(model);
  fine_tune(std::move(model), argc > 2 ? read_folder(argv[2], form) : draw_stripes(500, 7, form));
} catch (const std::exception& error) {
  std::fprintf(stderr, "finetune_onnx: %s\n", error.what());
  return 1;
}
