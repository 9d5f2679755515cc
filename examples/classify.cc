// Prints the five likeliest ImageNet classes of a picture: classify MODEL.onnx PICTURE

#include <weft/weft.h>

#include <algorithm>
#include <iostream>

using namespace weft;

int main(int argc, char** argv) try {
  if (argc != 3) throw Error("usage: classify MODEL.onnx PICTURE");
  const OnnxModel model = load_onnx(argv[1]);
  const Tensor picture = load_image(argv[2]) / 255;  // [height, width, RGB]
  const auto height = picture.size(0), width = picture.size(1), side = std::min(height, width);
  const Tensor middle =
      narrow(narrow(picture, 0, (height - side) / 2, side), 1, (width - side) / 2, side);
  const Tensor scaled = (middle - tensor({.485F, .456F, .406F})) / tensor({.229F, .224F, .225F});
  const Tensor batch = adaptive_avg_pool2d(unsqueeze(permute(scaled, {2, 0, 1}), 0), 224);

  const auto [chances, classes] = topk(softmax(model(batch)[0]), 5);
  for (int i = 0; i < 5; ++i) std::cout << "class " << classes[i] << ": " << chances[i] << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
