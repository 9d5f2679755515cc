#include <weft/compile.h>
#include <weft/ops.h>
#include <weft/optim.h>

#include <cmath>
#include <functional>
#include <tuple>

#include "support/checks.h"

namespace weft::test {
namespace {

/// One step for one number, from its value and gradient.
using Formula = std::function<double(double value, double gradient, double lr)>;

Formula sgd_formula(const optim::SgdOptions& options) {
  return [options, velocity = 0.0](double value, double gradient, double lr) mutable {
    velocity = (options.momentum * velocity) + gradient + (options.weight_decay * value);
    return value - (lr * velocity);
  };
}

Formula adamw_formula(const optim::AdamWOptions& options) {
  return [options, steps = 0, m = 0.0, v = 0.0](double value, double gradient, double lr) mutable {
    ++steps;
    m = (options.beta1 * m) + ((1 - options.beta1) * gradient);
    v = (options.beta2 * v) + ((1 - options.beta2) * gradient * gradient);
    const double unbiased_m = m / (1 - std::pow(options.beta1, steps));
    const double unbiased_v = v / (1 - std::pow(options.beta2, steps));
    const double decayed = value * (1 - (lr * options.weight_decay));
    return decayed - (lr * unbiased_m / (std::sqrt(unbiased_v) + options.eps));
  };
}

/// Minimizes (w - 1)^2 from w = 2, halving the rate after each step.
template <class Optimizer, class Options>
void expect_to_follow(Formula (*make_formula)(const Options&), const Options& options) {
  for (const auto& [dtype, is_compiled, epsilon] :
       {std::tuple(DType::f32, false, kF32Epsilon), std::tuple(DType::f32, true, kF32Epsilon),
        std::tuple(DType::f64, true, 0x1p-52)}) {
    const Variable w(full({19}, 2, dtype));
    Optimizer optimizer(w, options);
    const std::function<Tensor()> plain = [&] {
      return optimizer.minimize([&] { return sum(square(w - 1)); });
    };
    const std::function<Tensor()> step = is_compiled ? compile(plain) : plain;
    const Formula formula = make_formula(options);
    double expected = 2;
    for (int steps = 1; steps <= 5; ++steps) {
      step();
      expected = formula(expected, 2 * (expected - 1), std::ldexp(options.lr, 1 - steps));
      optimizer.set_lr(optimizer.lr() / 2);
      // The bias correction 1 - 0.999^n magnifies the rounding of a power, in f64, 1000 times.
      const double tolerance = (4 * steps * epsilon) + (1000 * options.lr * 0x1p-52);
      ASSERT_TRUE(holds(w, {19}, std::vector(19, expected), tolerance))
          << "after step " << steps << (is_compiled ? ", compiled" : "");
    }
  }
}

WEFT_SUITE_ON_EACH_DEVICE(Formulas);

TEST_P(Formulas, Sgd) {
  expect_to_follow<optim::Sgd>(sgd_formula, {.lr = 0.1});
  expect_to_follow<optim::Sgd>(sgd_formula, {.lr = 0.1, .momentum = 0.9, .weight_decay = 0.3});
}

TEST_P(Formulas, AdamW) {
  expect_to_follow<optim::AdamW>(adamw_formula, {.lr = 0.1});
  expect_to_follow<optim::AdamW>(
      adamw_formula, {.lr = 0.2, .beta1 = 0, .beta2 = 0.7, .eps = 0.1, .weight_decay = 0.3});
}

struct Pair {
  Variable a{floats({1})};
  Variable b{floats({1})};
  WEFT_FIELDS(a, b)
};

TEST(Minimize, ReturnsTheLossBeforeTheUpdateAndAnyExtras) {
  const Pair pair;
  optim::Sgd sgd(pair, {.lr = 0.25});
  const auto [loss, extra] = sgd.minimize([&] { return std::tuple(sum(pair.a * 2), pair.a + 10); });
  EXPECT_TRUE(holds_scalar(loss, 2));
  EXPECT_TRUE(holds(extra, {11}));
  EXPECT_TRUE(holds(pair.a, {0.5}));
}

TEST(Minimize, FreezingTakesEffectOnTheNextCompiledCall) {
  Pair pair;
  optim::Sgd sgd(pair, {.lr = 1});
  const auto step = compile([&] { return sgd.minimize([&] { return sum(pair.a + pair.b); }); });
  step();
  pair.b.set_frozen(true);
  step();
  EXPECT_TRUE(holds(pair.b, {0}));
  pair.b.set_frozen(false);
  step();
  EXPECT_TRUE(holds(pair.a, {-2}));
  EXPECT_TRUE(holds(pair.b, {-1}));
}

TEST(Minimize, UpdatesATiedVariableOnce) {
  Pair pair;
  pair.b = pair.a.share();
  optim::Sgd sgd(pair, {.lr = 1});
  sgd.minimize([&] { return sum(pair.a + pair.b); });
  EXPECT_TRUE(holds(pair.a, {-1}));
}

TEST(Minimize, RefusesALossComputedOutside) {
  const Pair pair;
  optim::Sgd sgd(pair);
  const Tensor loss = sum(pair.a);
  EXPECT_TRUE(fails([&] { sgd.minimize([&] { return loss * 1; }); }, {"depend"}));
}

TEST(Update, TakesGradientsThatTheCallerChanged) {
  const Pair pair;
  optim::Sgd sgd(pair, {.lr = 1});
  Gradients gradients = grad([](const Pair& p) { return sum(p.a * 100 + p.b); })(pair);
  for (auto& entry : gradients) entry.gradient = minimum(entry.gradient, 5);
  sgd.update(gradients);
  EXPECT_TRUE(holds(pair.a, {-4}));
  EXPECT_TRUE(holds(pair.b, {0}));
}

}  // namespace
}  // namespace weft::test
