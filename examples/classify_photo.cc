// Prints what a photo most likely shows, with a model such as vit-base-patch16-224:
// classify_photo FOLDER PICTURE

#include <weft/models.h>
#include <weft/weft.h>

#include <algorithm>
#include <cstdio>

using namespace weft;

int main(int argc, char** argv) try {
  if (argc != 3) throw Error("usage: classify_photo FOLDER PICTURE");
  const models::Vit vit(argv[1]);
  const models::ImageProcessor prepare(argv[1]);
  const Tensor logits = vit(unsqueeze(prepare(load_image(argv[2])), 0), nn::eval)[0];

  const auto [chances, classes] = topk(softmax(logits), std::min<std::int64_t>(5, logits.size(0)));
  eval(chances, classes);
  for (int i = 0; i < classes.size(0); ++i) {
    std::printf("%5.1f %%  %s\n", 100 * chances[i].item<double>(),
                vit.classifier.labels[classes[i].item<int>()].c_str());
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
