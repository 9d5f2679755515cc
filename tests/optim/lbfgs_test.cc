#include <weft/weft.h>

#include "support/checks.h"
#include "support/models.h"

namespace weft::test {
namespace {

/// Its only minimum is at (1, 1), at the end of a curved valley.
struct Rosenbrock {
  Variable x{full({}, -1.2, DType::f64)}, y{full({1}, 1, DType::f64)};
  WEFT_FIELDS(x, y)

  Tensor loss() const { return sum(square(1 - x) + 100 * square(y - square(x))); }
  Tensor point() const { return stack({x, y[0]}); }
  double descend(optim::Lbfgs& lbfgs) const {
    return lbfgs.minimize([&] { return loss(); }).item<double>();
  }
};

TEST(Lbfgs, SolvesRosenbrockWithAndWithoutALineSearch) {
  for (const bool line_search : {true, false}) {
    const Rosenbrock problem;
    optim::Lbfgs lbfgs(problem, {.max_iter = 100,
                                 .tolerance_change = 1e-14,
                                 .history_size = 5,
                                 .line_search = line_search});
    EXPECT_NEAR(problem.descend(lbfgs), 24.2, 1e-12);
    EXPECT_TRUE(holds(problem.point(), {2}, {1, 1}, 1e-5)) << "line search: " << line_search;
  }
}

TEST(Lbfgs, NeverClimbsWithALineSearchAndRemembersBetweenCalls) {
  const Rosenbrock problem;
  optim::Lbfgs lbfgs(problem, {.max_iter = 1, .history_size = 5});
  double before = kInf;
  // Steepest descent would need thousands.
  for (int call = 0; call < 50; ++call) {
    const double loss = problem.descend(lbfgs);
    EXPECT_LE(loss, before);
    before = loss;
  }
  EXPECT_LT(before, 1e-8);
}

TEST(Lbfgs, ShortensOnlyItsFirstMoveAsPyTorchDoes) {
  // A straight line has no curve to remember.
  const Variable w(zeros({}));
  optim::Lbfgs lbfgs(w, {.lr = 0.5, .max_iter = 3, .max_eval = 9, .line_search = false});
  lbfgs.minimize([&] { return w * 4; });
  EXPECT_TRUE(holds_scalar(w, -0.5 - 2 - 2));
}

TEST(Lbfgs, BacksAwayFromALossThatIsNotANumber) {
  const Variable w(full({}, 0.5));
  optim::Lbfgs lbfgs(w, {.lr = 10});
  lbfgs.minimize([&] { return w * 10 - log(w); });
  EXPECT_TRUE(holds_scalar(w, 0.1, 1e-3));
}

TEST(Lbfgs, LeavesFrozenVariablesAloneEvenWithAHistory) {
  Rosenbrock problem;
  optim::Lbfgs lbfgs(problem, {.max_iter = 10});
  problem.descend(lbfgs);
  const Tensor x = problem.x;
  problem.x.set_frozen(true);
  problem.descend(lbfgs);
  problem.descend(lbfgs);
  EXPECT_TRUE(same_bits(problem.x, x));
  EXPECT_TRUE(matches(problem.y[0], square(x), 1e-5));
}

TEST(Lbfgs, FitsALayerOnAnotherDevice) {
  nn::Linear layer(2, 1);
  nn::to(layer, "reference");
  const Tensor x = noise({9, 2}), weight = stored({2, -3}, {1, 2}), y = linear(x, weight) + 1;
  optim::Lbfgs(layer).minimize([&] { return mse_loss(layer(x), y); });
  EXPECT_TRUE(matches(layer.weight, weight, 1e-3));
  EXPECT_EQ(layer.weight.value().device(), "reference");
}

TEST(Lbfgs, AnErrorLeavesAllAsItWas) {
  const Rosenbrock problem;
  optim::Lbfgs lbfgs(problem, {.max_iter = 5, .history_size = 3});
  problem.descend(lbfgs);
  const Tensors before = values_of(std::tie(problem, lbfgs));
  // This loss has another gradient, and its index leaves its range after the first move.
  const Tensor start = problem.x;
  const auto loss = [&] {
    return problem.loss() * 2 + take(zeros({1}), cast(problem.x != start, DType::i64) * 7);
  };
  EXPECT_TRUE(fails([&] { lbfgs.minimize(loss); }, {"take", "7"}));
  EXPECT_TRUE(same_bits(values_of(std::tie(problem, lbfgs)), before));
}

TEST(Lbfgs, RefusesBadUse) {
  const Rosenbrock problem;
  EXPECT_TRUE(
      fails([&] { optim::Lbfgs(problem, {.history_size = 0}); }, {"Lbfgs", "history_size"}));
  EXPECT_TRUE(
      fails([&] { optim::Lbfgs(problem, {.tolerance_grad = kNan}); }, {"Lbfgs", "tolerance_grad"}));
  EXPECT_TRUE(fails([] { optim::Lbfgs(nn::Dropout(), {}); }, {"Lbfgs", "no floating variable"}));
  optim::Lbfgs lbfgs(problem);
  EXPECT_TRUE(fails([&] { compile([&] { problem.descend(lbfgs); })(); }, {"Lbfgs", "compile"}));
}

}  // namespace
}  // namespace weft::test
