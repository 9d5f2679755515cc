// What surrounds an optimizer's rule: groups, schedules, clipping, accumulation and averages.

#include <weft/weft.h>

#include <functional>

#include "support/checks.h"
#include "support/models.h"

namespace weft::test {
namespace {

struct Trio {
  Variable a{floats({1})}, b{floats({1})}, c{floats({1})};
  WEFT_FIELDS(a, b, c)

  Tensor all() const { return concat({a, b, c}); }
  /// Its gradients are 3, -4 and 0, and so their norm is 5.
  Tensor loss() const { return sum(a * 3 - b * 4 + c * 0); }
  Gradients gradients() const {
    return grad([](const Trio& trio) { return trio.loss(); })(*this);
  }
};

Tensor joined(const Gradients& gradients) {
  return concat({gradients["a"], gradients["b"], gradients["c"]});
}

TEST(Groups, ChangeTheirVariablesSettingsAndTheLaterOneHolds) {
  const Trio trio;
  const auto is_b = [](const NamedVariable& named) { return named.name == "b"; };
  optim::Sgd sgd(
      trio, {.lr = 1, .weight_decay = 2},
      {.groups = {{.variables = std::tie(trio.a, trio.b), .lr_scale = 0.5, .weight_decay = 1},
                  {.variables = is_b, .weight_decay = 0}}});
  sgd.minimize([&] { return trio.loss(); });
  EXPECT_TRUE(holds(trio.all(), {-1, 3, -1}));
}

TEST(Groups, MustHaveAVariableAndSoundSettings) {
  const Trio trio, other;
  EXPECT_TRUE(
      fails([&] { optim::Sgd(trio, {}, {.groups = {{trio.a}, {other}}}); }, {"group 1", "none"}));
  EXPECT_TRUE(fails([&] { optim::Sgd(trio, {}, {.groups = {{trio.a, -1}}}); }, {"lr_scale", "-1"}));
}

void expect_factors(const optim::Schedule& schedule, const std::vector<double>& factors) {
  for (const bool is_compiled : {false, true}) {
    Variable w(zeros({}, DType::f64));
    optim::Sgd sgd(w, {.lr = 2}, {.schedule = schedule});
    const std::function<Tensor()> plain = [&] { return sgd.minimize([&] { return -w; }); };
    const std::function<Tensor()> step = is_compiled ? compile(plain) : plain;
    for (const double factor : factors) {
      EXPECT_NEAR(sgd.scheduled_lr(), 2 * factor, 1e-14);
      const auto before = -step().item<double>();
      EXPECT_TRUE(holds_scalar(w, before + (2 * factor), 1e-13)) << "compiled: " << is_compiled;
    }
    EXPECT_EQ(sgd.lr(), 2);
  }
}

TEST(Schedules, ScaleEachUpdate) {
  expect_factors(optim::step_decay(2), {1, 1, 0.1, 0.1, 0.01});
  expect_factors(optim::exponential_decay(0.5), {1, 0.5, 0.25});
  expect_factors(optim::exponential_decay(0), {1, 0, 0});
  expect_factors(optim::linear_decay(3, 0.4), {1, 0.8, 0.6, 0.4, 0.4});
  expect_factors(optim::cosine_decay(3, 0.2), {1, 0.8, 0.4, 0.2, 0.2});
  expect_factors(optim::warm_up(4), {0.25, 0.5, 0.75, 1, 1});
  expect_factors(optim::warm_up(2, optim::linear_decay(2)), {0.5, 1, 1, 0.5, 0});
  expect_factors(optim::warm_up(0, optim::linear_decay(2)), {1, 0.5, 0});
  expect_factors([](const Tensor& done) { return 1 / (done + 1); }, {1, 0.5, 1.0 / 3});
}

TEST(Schedules, StepOnTimeWhereAReciprocalWouldRoundDown) {
  const auto factor = compile(optim::step_decay(49, 0.5));
  EXPECT_TRUE(holds_scalar(factor(full({}, 48, DType::f64)), 1));
  EXPECT_TRUE(holds_scalar(factor(full({}, 49, DType::f64)), 0.5, 1e-15));
}

TEST(Schedules, RefuseBadSettings) {
  EXPECT_TRUE(fails([] { optim::step_decay(0); }, {"step_decay", "0"}));
  EXPECT_TRUE(fails([] { optim::exponential_decay(-1); }, {"exponential_decay", "-1"}));
  EXPECT_TRUE(fails([] { optim::cosine_decay(5, kNan); }, {"cosine_decay", "nan"}));
  EXPECT_TRUE(fails([] { optim::warm_up(-3); }, {"warm_up", "-3"}));
  const Trio trio;
  optim::Sgd sgd(trio, {}, {.schedule = [](const Tensor&) { return ones({2}); }});
  EXPECT_TRUE(fails([&] { sgd.update(trio.gradients()); }, {"schedule", "[2]"}));
  EXPECT_TRUE(holds(trio.all(), {1, 1, 1}));
}

TEST(Clipping, ScalesDownOnlyANormAboveTheLimit) {
  Gradients gradients = Trio().gradients();
  EXPECT_TRUE(holds_scalar(optim::clip_grad_norm(gradients, 6), 5));
  EXPECT_TRUE(holds(joined(gradients), {3, -4, 0}));
  EXPECT_TRUE(holds_scalar(optim::clip_grad_norm(gradients, 1), 5));
  EXPECT_TRUE(holds(joined(gradients), {3}, {0.6, -0.8, 0}, kFewRoundings));
  EXPECT_TRUE(fails([&] { optim::clip_grad_norm(gradients, -1); }, {"clip_grad_norm", "-1"}));
}

TEST(Clipping, ClampsValues) {
  Gradients gradients = Trio().gradients();
  optim::clip_grad_value(gradients, 3.5);
  EXPECT_TRUE(holds(joined(gradients), {3, -3.5, 0}));
  EXPECT_TRUE(fails([&] { optim::clip_grad_value(gradients, -1); }, {"clip_grad_value", "-1"}));
}

TEST(Clipping, DoesNotOverflowInHalfPrecision) {
  const Variable w(zeros({1}, DType::f16));
  optim::Sgd sgd(w, {.lr = 1}, {.max_grad_norm = 2});
  sgd.minimize([&] { return sum(w * 1000); });
  EXPECT_TRUE(holds(w, {-2}));
}

TEST(Clipping, InAnOptimizerCountsOnlyItsOwnVariables) {
  const Trio trio;
  optim::Sgd sgd(trio.b, {.lr = 1}, {.max_grad_norm = 2});
  sgd.update(trio.gradients());
  EXPECT_TRUE(holds(trio.all(), {3}, {1, 3, 1}, 4 * kFewRoundings));
}

TEST(Accumulator, EqualsTheLargeBatch) {
  const Tensor x = noise({12, 3}), y = noise({12, 2}, 1);
  for (const bool is_compiled : {false, true}) {
    const nn::Linear whole(3, 2), parts = nn::clone(whole, 3, 2);
    optim::Sgd for_whole(whole, {.lr = 0.5, .momentum = 0.9}),
        for_parts(parts, {.lr = 0.5, .momentum = 0.9});
    optim::Accumulator accumulator(parts);
    std::function<Tensor(Tensor, Tensor)> add = [&](const Tensor& a, const Tensor& b) {
      return accumulator.add([&] { return mse_loss(parts(a), b); });
    };
    std::function<void()> update = [&] { for_parts.update(accumulator.take()); };
    if (is_compiled) std::tie(add, update) = std::pair(compile(add), compile(update));
    for (const int count : {3, 2}) {
      for_whole.minimize([&] { return mse_loss(whole(x), y); });
      for (int i = 0; i < count; ++i) add(chunk(x, count)[i], chunk(y, count)[i]);
      update();
      EXPECT_TRUE(matches(parts.weight, whole.weight, kFewRoundings));
      EXPECT_TRUE(matches(*parts.bias, *whole.bias, kFewRoundings));
    }
  }
}

TEST(Accumulator, LeavesOutFrozenVariablesAndThoseThatThisRoundDidNotUse) {
  Trio trio;
  trio.a.set_frozen(true);
  optim::Sgd sgd(trio, {.lr = 1, .weight_decay = 2});
  optim::Accumulator accumulator(trio);
  accumulator.add([&] { return sum(trio.a + trio.b); });
  sgd.update(accumulator.take());
  EXPECT_TRUE(holds(trio.all(), {1, -2, 1}));
  accumulator.add([&] { return sum(trio.c * 3); });
  sgd.update(accumulator.take());
  EXPECT_TRUE(holds(trio.all(), {1, -2, -4}));
  EXPECT_TRUE(holds(accumulator.take()["c"], {0}));
}

TEST(Accumulator, CompiledDropsNoGradientOfALaterLoss) {
  const Trio trio;
  optim::Sgd sgd(trio, {.lr = 1});
  optim::Accumulator accumulator(trio);
  const auto update = compile([&] { sgd.update(accumulator.take()); });
  accumulator.add([&] { return sum(trio.a * 2); });
  update();
  accumulator.add([&] { return sum(trio.b * 4); });
  update();
  EXPECT_TRUE(holds(trio.all(), {-1, -3, 1}));
}

TEST(Optimizer, RefusesWhatCouldOnlyGoWrong) {
  Trio trio;
  EXPECT_TRUE(
      fails([&] { const optim::Sgd idle(trio, {}, {.max_grad_norm = 0}); }, {"leave it out"}));
  optim::Adam adam(trio);
  nn::to(trio, DType::f64);
  EXPECT_TRUE(
      fails([&] { adam.minimize([&] { return trio.loss(); }); }, {"\"a\"", "after converting"}));
}

TEST(Accumulator, GoesOnFromItsStateAlone) {
  const Trio trio;
  optim::Sgd sgd(trio, {.lr = 1, .weight_decay = 2});
  optim::Accumulator first(trio), second(trio);
  first.add([&] { return sum(trio.a * 2); });
  copy_weights(second, first);
  second.add([&] { return sum(trio.b * 4); });
  sgd.update(second.take());
  EXPECT_TRUE(holds(trio.all(), {-2, -3, 1}));
}

TEST(Accumulator, AndMovingAverageFollowAModuleOnAnotherDevice) {
  Trio trio;
  nn::to(trio, "reference");
  optim::Sgd sgd(trio, {.lr = 1});
  optim::Accumulator accumulator(trio);
  optim::MovingAverage average(trio, 0.5);
  for (int round = 0; round < 2; ++round) {
    accumulator.add([&] { return trio.loss(); });
    sgd.update(accumulator.take());
    average.update();
  }
  average.copy_to(trio);
  EXPECT_TRUE(holds(trio.all(), {-3.5, 7, 1}));
  EXPECT_EQ(trio.all().device(), "reference");
}

TEST(MovingAverage, CopiesFirstAndThenBlendsAllButIntegers) {
  nn::BatchNorm live(1), averaged(1);
  optim::MovingAverage average(live, 0.75);
  const auto update = compile([&] { average.update(); });
  for (const int value : {8, 4}) {
    live.weight->assign(floats({1}) * value);
    live.running_mean.assign(floats({-1}) * value);
    live.num_batches_tracked.assign(full({}, value));
    update();
  }
  average.copy_to(averaged);
  EXPECT_TRUE(holds(*averaged.weight, {7}));
  EXPECT_TRUE(holds(averaged.running_mean, {-7}));
  EXPECT_TRUE(holds_scalar(averaged.num_batches_tracked, 4));
  EXPECT_TRUE(holds(*live.weight, {4}));
}

TEST(MovingAverage, GathersChangesTooSmallForHalfPrecision) {
  Variable w(ones({1}, DType::bf16));
  optim::MovingAverage average(w, 0.999);
  average.update();
  w.assign(w + 1);
  for (int i = 0; i < 100; ++i) average.update();
  average.copy_to(w);
  EXPECT_TRUE(holds(w, {1}, {1.095}, 0.005));
}

TEST(MovingAverage, RefusesBadInput) {
  const nn::Linear layer(2, 3);
  nn::Linear wider(2, 4);
  EXPECT_TRUE(fails([&] { optim::MovingAverage(layer, 1.5); }, {"MovingAverage", "decay", "1.5"}));
  EXPECT_TRUE(fails([&] { optim::MovingAverage(layer).copy_to(wider); }, {"copy_to", "[4, 2]"}));
}

}  // namespace
}  // namespace weft::test
