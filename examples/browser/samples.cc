// Writes the first test picture of each Fashion-MNIST class into a folder, as 0.png to 9.png.

#include <weft/weft.h>

#include <filesystem>
#include <iostream>

using namespace weft;

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("it takes one argument, the folder to write");
  const std::filesystem::path folder = argv[1];
  std::filesystem::create_directories(folder);
  const auto [images, labels] = data::load_mnist("/usr/share/datasets/fashion-mnist").test;
  for (int label = 0; label < 10; ++label) {
    const Tensor image = take(images, argmax(cast(labels == label, DType::u8)))[0];
    save_png(folder / (std::to_string(label) + ".png"), cast(round(image * 255), DType::u8));
  }
} catch (const std::exception& error) {
  std::cerr << "samples: " << error.what() << '\n';
  return 1;
}
