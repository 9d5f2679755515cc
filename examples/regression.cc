// Linear and logistic regression: each finds the rule that its data was made with.

#include <weft/weft.h>

#include <cstdio>

using namespace weft;

namespace {

constexpr int kRows = 5000;

/// 2 a - 3 b + 0.5 c + 1, for each row (a, b, c).
Tensor hidden_rule(const Tensor& x) { return linear(x, tensor({{2.F, -3.F, 0.5F}}), ones({1})); }

void print_rule(const char* title, const nn::Linear& model) {
  const std::vector<float> weights = model.weight.value().to_vector<float>();
  std::printf("%-9s a %.2f  b %.2f  c %.2f  bias %.2f\n", title, weights[0], weights[1], weights[2],
              model.bias->value().item<float>());
}

/// From noisy values of the rule, by gradient descent on all rows at once.
void fit_linear(const Tensor& x) {
  const Tensor y = hidden_rule(x) + normal({kRows, 1}, {.stddev = 0.5});
  nn::Linear model(3, 1);
  optim::Sgd sgd(model, {.lr = 0.1});
  for (int i = 0; i < 100; ++i) sgd.minimize([&] { return mse_loss(model(x), y); });
  print_rule("linear:", model);
}

/// From coin tosses whose log-odds follow the rule, in shuffled batches.
void fit_logistic(const Tensor& x) {
  constexpr int kEpochs = 20;
  const Tensor tosses = bernoulli(sigmoid(hidden_rule(x)));
  const data::Batches batches({x, tosses}, {.batch_size = 100, .shuffle = true});
  nn::Linear model(3, 1);
  optim::Adam adam(model, {.lr = 0.1}, {.schedule = optim::linear_decay(kEpochs * batches.size())});
  const auto step = compile([&](const Tensor& rows, const Tensor& heads) {
    return adam.minimize([&] { return binary_cross_entropy_with_logits(model(rows), heads); });
  });
  while (batches.epoch() < kEpochs) {
    for (auto [rows, heads] : batches) step(rows, heads);
  }
  print_rule("logistic:", model);
}

}  // namespace

int main() {
  std::printf("the rule: a 2.00  b -3.00  c 0.50  bias 1.00\n");
  const Tensor x = normal({kRows, 3});
  fit_linear(x);
  fit_logistic(x);
}
