// A generative adversarial network, which learns to draw points from eight clusters on a circle.
//
//     gan [STEPS]

#include <weft/weft.h>

#include <algorithm>
#include <cstdio>
#include <numbers>

#include "arguments.h"

using namespace weft;

namespace {

constexpr int kClusters = 8, kNoiseWidth = 2, kBatch = 128;
constexpr double kRadius = 2, kSpread = 0.1;

Tensor cluster_centres() {
  const Tensor angles = arange(kClusters) * (2 * std::numbers::pi / kClusters);
  return kRadius * stack({cos(angles), sin(angles)}, 1);
}

Tensor real_points(int count) {
  return take(cluster_centres(), randint(0, kClusters, {count})) + kSpread * normal({count, 2});
}

Tensor fake_points(const nn::Sequential& generator, int count) {
  return generator(normal({count, kNoiseWidth}));
}

nn::Sequential make_mlp(int inputs, int outputs) {
  const auto leak = [](const Tensor& x) { return leaky_relu(x, 0.2); };
  return nn::Sequential(nn::Linear(inputs, 64), leak, nn::Linear(64, 64), leak,
                        nn::Linear(64, outputs));
}

void train(nn::Sequential& generator, int steps) {
  nn::Sequential critic = make_mlp(2, 1);
  const optim::Controls slowing{.schedule = optim::linear_decay(steps)};
  optim::Adam for_generator(generator, {.lr = 5e-3, .beta1 = 0.5}, slowing);
  optim::Adam for_critic(critic, {.lr = 1e-2, .beta1 = 0.5}, slowing);

  const auto step = compile([&](const Tensor& blur) {
    // The critic's loss if it should say `verdict`: 1 for real and 0 for fake.
    const auto loss = [&](const Tensor& points, double verdict) {
      const Tensor logits = critic(points + blur * normal(points.shape()));
      return binary_cross_entropy_with_logits(logits, full_like(logits, verdict));
    };
    // Each optimizer differentiates for its own network only, so nothing needs to be detached.
    for_critic.minimize(
        [&] { return loss(real_points(kBatch), 1) + loss(fake_points(generator, kBatch), 0); });
    for_generator.minimize([&] { return loss(fake_points(generator, kBatch), 1); });
  });
  // A blur that fades over the first half keeps the generator from settling on a few clusters.
  for (int i = 0; i < steps; ++i) step(std::max(0.0, 0.5 - 1.0 * i / steps));
}

/// A cluster is covered if it gets at least a third of its share of the points.
void print_quality(const char* title, const Tensor& points) {
  const Tensor distances = norm(unsqueeze(points, 1) - cluster_centres(), -1);
  const Tensor shares = mean(distances < 3 * kSpread, 0);
  std::printf("%s: %.1f %% of points in a cluster, %d clusters covered\n", title,
              100 * sum(shares).item<double>(), sum(shares * kClusters > 1.0 / 3).item<int>());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 2) throw Error("usage: gan [STEPS]");
  const int steps = argc > 1 ? parse_count(argv[1]) : 10'000;
  nn::Sequential generator = make_mlp(kNoiseWidth, 2);
  print_quality("real", real_points(10'000));
  print_quality("before", fake_points(generator, 10'000));
  train(generator, steps);
  print_quality("after", fake_points(generator, 10'000));
} catch (const std::exception& error) {
  std::fprintf(stderr, "gan: %s\n", error.what());
  return 1;
}
