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
    gradient += options.weight_decay * value;
    velocity = (options.momentum * velocity) + gradient;
    return value - (lr * (options.nesterov ? gradient + (options.momentum * velocity) : velocity));
  };
}

/// From each gradient to Adam's direction.
auto moments(const auto& options) {
  return [options, steps = 0, m = 0.0, v = 0.0](double gradient) mutable {
    ++steps;
    m = (options.beta1 * m) + ((1 - options.beta1) * gradient);
    v = (options.beta2 * v) + ((1 - options.beta2) * gradient * gradient);
    const double unbiased_m = m / (1 - std::pow(options.beta1, steps));
    const double unbiased_v = v / (1 - std::pow(options.beta2, steps));
    return unbiased_m / (std::sqrt(unbiased_v) + options.eps);
  };
}

Formula adam_formula(const optim::AdamOptions& options) {
  return [options, direction = moments(options)](double value, double gradient, double lr) mutable {
    return value - (lr * direction(gradient + (options.weight_decay * value)));
  };
}

Formula adamw_formula(const optim::AdamWOptions& options) {
  return [options, direction = moments(options)](double value, double gradient, double lr) mutable {
    return (value * (1 - (lr * options.weight_decay))) - (lr * direction(gradient));
  };
}

Formula rmsprop_formula(const optim::RmsPropOptions& options) {
  return [options, m = 0.0, v = 0.0, velocity = 0.0](double value, double gradient,
                                                     double lr) mutable {
    gradient += options.weight_decay * value;
    m = (options.alpha * m) + ((1 - options.alpha) * gradient);
    v = (options.alpha * v) + ((1 - options.alpha) * gradient * gradient);
    const double spread = std::sqrt(options.centered ? v - (m * m) : v) + options.eps;
    velocity = (options.momentum * velocity) + (gradient / spread);
    return value - (lr * velocity);
  };
}

Formula adagrad_formula(const optim::AdagradOptions& options) {
  return [options, steps = 0, total = options.initial_accumulator_value](
             double value, double gradient, double lr) mutable {
    gradient += options.weight_decay * value;
    total += gradient * gradient;
    const double rate = lr / (1 + (steps++ * options.lr_decay));
    return value - (rate * gradient / (std::sqrt(total) + options.eps));
  };
}

Formula adadelta_formula(const optim::AdadeltaOptions& options) {
  return [options, v = 0.0, u = 0.0](double value, double gradient, double lr) mutable {
    gradient += options.weight_decay * value;
    v = (options.rho * v) + ((1 - options.rho) * gradient * gradient);
    const double move = gradient * std::sqrt(u + options.eps) / std::sqrt(v + options.eps);
    u = (options.rho * u) + ((1 - options.rho) * move * move);
    return value - (lr * move);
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
  expect_to_follow<optim::Sgd>(sgd_formula,
                               {.lr = 0.1, .momentum = 0.9, .weight_decay = 0.3, .nesterov = true});
}

TEST_P(Formulas, Adam) {
  expect_to_follow<optim::Adam>(
      adam_formula, {.lr = 0.2, .beta1 = 0.6, .beta2 = 0.7, .eps = 0.1, .weight_decay = 0.3});
}

TEST_P(Formulas, AdamW) {
  expect_to_follow<optim::AdamW>(adamw_formula, {.lr = 0.1});
  expect_to_follow<optim::AdamW>(
      adamw_formula, {.lr = 0.2, .beta1 = 0, .beta2 = 0.7, .eps = 0.1, .weight_decay = 0.3});
}

TEST_P(Formulas, RmsProp) {
  expect_to_follow<optim::RmsProp>(rmsprop_formula, {});
  expect_to_follow<optim::RmsProp>(rmsprop_formula, {.lr = 0.1,
                                                     .alpha = 0.8,
                                                     .eps = 0.1,
                                                     .weight_decay = 0.3,
                                                     .momentum = 0.5,
                                                     .centered = true});
}

TEST_P(Formulas, Adagrad) {
  expect_to_follow<optim::Adagrad>(adagrad_formula, {.lr = 0.3,
                                                     .lr_decay = 0.5,
                                                     .weight_decay = 0.3,
                                                     .initial_accumulator_value = 2,
                                                     .eps = 0.1});
}

TEST_P(Formulas, Adadelta) {
  expect_to_follow<optim::Adadelta>(adadelta_formula,
                                    {.rho = 0.7, .eps = 0.01, .weight_decay = 0.3});
}

TEST_P(Formulas, Lamb) {
  // Adam's first direction is the gradient's sign. With the decay that makes (12, -5), of
  // length 13.
  const Variable weight(floats({22, -12})), bias(floats({0, 0}));
  optim::Lamb lamb(std::tie(weight, bias), {.lr = 0.1, .eps = 0, .weight_decay = 0.5});
  lamb.minimize([&] { return sum(weight * floats({3, 7}) + bias); });
  const double scale = 0.1 * std::hypot(22, 12) / 13;
  EXPECT_TRUE(holds(weight, {2}, {22 - (12 * scale), -12 + (5 * scale)}, 22 * kFewRoundings));
  // A variable that is all zeros could never move in proportion to its norm.
  EXPECT_TRUE(holds(bias, {2}, {-0.1, -0.1}, kFewRoundings));
}

TEST(Optimizers, KeepTheStateOfHalfPrecisionInF32) {
  // The square of this gradient is 0 in f16.
  const Variable w(ones({1}, DType::f16));
  optim::Adam adam(w, {.lr = 0.25});
  adam.minimize([&] { return sum(w * 1e-4); });
  EXPECT_TRUE(matches(w, full({1}, 0.75, DType::f16)));
}

TEST(Optimizers, RefuseBadSettings) {
  const Variable w(ones({1}));
  EXPECT_TRUE(fails([&] { optim::Sgd(w, {.lr = -1}); }, {"lr", "-1"}));
  EXPECT_TRUE(fails([&] { optim::Sgd(w).set_lr(kNan); }, {"lr", "nan"}));
  EXPECT_TRUE(fails([&] { optim::Sgd(w, {.nesterov = true}); }, {"Sgd", "momentum"}));
  EXPECT_TRUE(fails([&] { optim::Adam(w, {.beta1 = 1}); }, {"Adam", "beta1"}));
  EXPECT_TRUE(fails([&] { optim::AdamW(w, {.weight_decay = -2}); }, {"weight_decay", "-2"}));
  EXPECT_TRUE(fails([&] { optim::Lamb(w, {.beta2 = 2}); }, {"Lamb", "beta2"}));
  EXPECT_TRUE(fails([&] { optim::RmsProp(w, {.alpha = -1}); }, {"RmsProp", "alpha"}));
  EXPECT_TRUE(fails([&] { optim::Adagrad(w, {.lr_decay = -1}); }, {"Adagrad", "lr_decay"}));
  EXPECT_TRUE(fails([&] { optim::Adadelta(w, {.rho = 2}); }, {"Adadelta", "rho"}));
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
