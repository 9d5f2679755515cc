// Teaches an MLP the colour at each point of a picture, and draws what it learnt in out/fitted.png.
//
//     fit_image [STEPS [PICTURE]]

#include <weft/weft.h>

#include <cstdio>
#include <filesystem>

#include "arguments.h"

using namespace weft;

namespace {

struct Painter {
  // From bare coordinates an MLP learns only a blur, so it sees waves of random frequencies.
  Variable frequencies{normal({2, 32}, {.stddev = 10}), {.frozen = true}};
  nn::Sequential mlp{nn::Linear(64, 128), relu, nn::Linear(128, 128), relu, nn::Linear(128, 3)};
  WEFT_FIELDS(frequencies, mlp)

  Tensor operator()(const Tensor& points) const {
    const Tensor phases = matmul(points, frequencies);
    return sigmoid(mlp(concat({sin(phases), cos(phases)}, -1)));
  }
};

/// [height, width, 2], from -1 to 1.
Tensor coordinates(std::int64_t height, std::int64_t width) {
  const Tensor down = unsqueeze(linspace(-1, 1, height), 1), across = linspace(-1, 1, width);
  return stack({broadcast_to(down, {height, width}), broadcast_to(across, {height, width})}, -1);
}

/// Coloured rings over a chessboard.
Tensor make_pattern() {
  const Tensor points = coordinates(128, 128);
  const Tensor rings = sin(norm(points, -1, {.keepdims = true}) * tensor({12.F, 17.F, 23.F}));
  const Tensor squares = sign(prod(sin(points * 6), -1, {.keepdims = true}));
  return 0.5 + 0.3 * rings + 0.15 * squares;
}

void train(Painter& painter, const Tensor& all_points, const Tensor& all_colours, int steps) {
  optim::Adam adam(painter, {.lr = 0.01}, {.schedule = optim::cosine_decay(steps)});
  const auto step = compile([&](const Tensor& points, const Tensor& colours) {
    const Tensor chosen = randint(0, points.size(0), {1024});
    return adam.minimize(
        [&] { return mse_loss(painter(take(points, chosen)), take(colours, chosen)); });
  });
  for (int i = 0; i < steps; ++i) step(all_points, all_colours);
}

double psnr(const Tensor& a, const Tensor& b) { return -10 * log10(mse_loss(a, b)).item<double>(); }

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 3) throw Error("usage: fit_image [STEPS [PICTURE]]");
  const int steps = argc > 1 ? parse_count(argv[1]) : 2000;
  const Tensor picture = argc > 2 ? load_image(argv[2]) / 255 : make_pattern();
  const Tensor points = coordinates(picture.size(0), picture.size(1));

  Painter painter;
  std::printf("PSNR before: %.1f dB\n", psnr(painter(points), picture));
  train(painter, flatten(points, 0, 1), flatten(picture, 0, 1), steps);
  const Tensor fitted = painter(points);
  std::printf("PSNR after: %.1f dB\n", psnr(fitted, picture));

  std::filesystem::create_directories("out");
  save_png("out/fitted.png", cast(round(fitted * 255), DType::u8));
  std::printf("wrote out/fitted.png\n");
} catch (const std::exception& error) {
  std::fprintf(stderr, "fit_image: %s\n", error.what());
  return 1;
}
