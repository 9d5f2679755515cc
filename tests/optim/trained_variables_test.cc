// Which variables a step changes.

#include <weft/weft.h>

#include "support/checks.h"

namespace weft::test {
namespace {

struct Normalized {
  Variable mean{zeros({2})}, variance{ones({2})}, weight{ones({2})}, spare{ones({2})};
  WEFT_FIELDS(mean, variance, weight, spare)

  Tensor loss() const {
    return sum(batch_norm(counting({3, 2}), mean, variance, nn::eval, {.weight = weight}));
  }
};

TEST(TrainedVariables, AreNotRunningStatisticsOrThoseThatTheLossDoesNotUse) {
  const Normalized net;
  optim::AdamW adamw(net, {.lr = 0.1, .weight_decay = 0.5});
  adamw.minimize([&] { return net.loss(); });
  EXPECT_TRUE(holds(net.mean, {0, 0}));
  EXPECT_TRUE(holds(net.variance, {1, 1}));
  EXPECT_TRUE(holds(net.spare, {1, 1}));
  EXPECT_TRUE(holds(net.weight, {2}, {0.85, 0.85}, 1e-6));
}

TEST(TrainedVariables, MustIncludeOneOfThoseWithAGradient) {
  const Normalized net, other;
  optim::Sgd sgd(other);
  const Gradients gradients = grad([](const Normalized& n) { return n.loss(); })(net);
  EXPECT_TRUE(fails([&] { sgd.update(gradients); }, {"update", "none"}));
}

TEST(TrainedVariables, FollowALayerOrAnOptimizerThatIsReplaced) {
  nn::Linear layer(3, 4);
  const auto forward = compile([&](const Tensor& x) { return layer(x); });
  EXPECT_EQ(forward(ones({3})).shape(), Shape{4});
  layer = nn::Linear(3, 2);
  EXPECT_EQ(forward(ones({3})).shape(), Shape{2});

  const Variable w(ones({1}));
  optim::Sgd sgd(w, {.lr = 1});
  const auto step = compile([&] { sgd.minimize([&] { return sum(w); }); });
  step();
  sgd = optim::Sgd(w, {.lr = 10});
  step();
  EXPECT_TRUE(holds(w, {-10}));
}

}  // namespace
}  // namespace weft::test
