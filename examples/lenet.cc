// Trains LeNet-5 on Fashion-MNIST or MNIST, saves its weights and draws some of its predictions.

#include "lenet.h"

#include <fmt/core.h>
#include <weft/weft.h>

#include <CLI/CLI.hpp>
#include <chrono>
#include <filesystem>

#include "gallery.h"
#include "progress_bar.h"

using namespace weft;

namespace {

struct Options {
  std::string data = "/usr/share/datasets/fashion-mnist";
  std::filesystem::path out = "out";
  int epochs = 10;
  bool fashion = false;
};

void train(LeNet& net, const data::Mnist& mnist, int epochs) {
  optim::Sgd sgd(net, {.lr = 0.05, .momentum = 0.9});
  const auto step = compile([&](const Tensor& images, const Tensor& labels) {
    return sgd.minimize([&] { return cross_entropy(net(images), labels); });
  });
  const data::Batches batches({mnist.train.images, mnist.train.labels},
                              {.batch_size = 100, .shuffle = true});
  const auto image_count = static_cast<double>(mnist.train.images.size(0));

  for (int epoch = 1; epoch <= epochs; ++epoch) {
    const std::string title = fmt::format("epoch {:2}/{}", epoch, epochs);
    const auto start = std::chrono::steady_clock::now();
    double loss_sum = 0;
    for (ProgressBar bar(title, batches.size()); auto [images, labels] : batches) {
      loss_sum += step(images, labels).item<double>() * static_cast<double>(images.size(0));
      bar.advance();
    }
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    const auto correct = accuracy(net(mnist.test.images), mnist.test.labels).item<double>();
    fmt::print("{}  loss {:.4f}  test accuracy {:.2f} %  {:.0f} images/s\n", title,
               loss_sum / image_count, 100 * correct, image_count / elapsed.count());
    std::fflush(stdout);
  }
}

void run(const Options& options) {
  const data::Mnist mnist = data::load_mnist(options.data);
  std::filesystem::create_directories(options.out);
  LeNet net;
  train(net, mnist, options.epochs);

  const std::string weights = options.out / "lenet.safetensors";
  save(weights, net);

  const std::string picture = options.out / "predictions.png";
  const Tensor images = slice(mnist.test.images, 0, 0, 40);
  const Tensor labels = slice(mnist.test.labels, 0, 0, 40);
  save_png(picture, draw_gallery(images, argmax(net(images), 1), labels,
                                 options.fashion ? fashion_names() : std::vector<std::string>()));
  fmt::print("wrote {} and {}\n", weights, picture);
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  CLI::App app("Trains LeNet-5 on Fashion-MNIST or MNIST.");
  app.option_defaults()->always_capture_default();
  app.add_option("--data", options.data, "Folder with the four IDX files, gzipped or not");
  app.add_option("--out", options.out, "Folder for the weights and the picture");
  app.add_option("--epochs", options.epochs, "Passes over the data")->check(CLI::Range(0, 10'000));
  app.add_flag("--fashion", options.fashion, "Name the classes of --data as in Fashion-MNIST");
  CLI11_PARSE(app, argc, argv);
  if (app.count("--data") == 0) options.fashion = true;
  run(options);
} catch (const std::exception& error) {
  std::fprintf(stderr, "lenet: %s\n", error.what());
  return 1;
}
