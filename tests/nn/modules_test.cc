// Sequential, and what can be done to a whole module.

#include <weft/weft.h>

#include "support/checks.h"
#include "support/models.h"

namespace weft::test {
namespace {

using Names = std::vector<std::string>;

Names names_of(const auto& module) {
  Names names;
  for (const NamedVariable& named : named_variables(module)) names.push_back(named.name);
  return names;
}

struct Net {
  explicit Net(std::int64_t width = 4) : first(3, width), norm(width), last(width, 3) {}
  Tensor operator()(const Tensor& x, nn::Mode mode) const { return last(norm(first(x), mode)); }

  nn::Linear first;
  nn::BatchNorm norm;
  nn::Linear last;
  WEFT_FIELDS(first, norm, last)
};

void train_once(const Net& net, optim::Optimizer& optimizer) {
  const Tensor x = cast(noise({5, 3}), net.first.weight.dtype());
  optimizer.minimize([&] { return mse_loss(net(x, nn::train), x); });
}

struct Tied {
  Tied() { head.weight = table.weight.share(); }

  nn::Embedding table{5, 2};
  nn::Linear head{2, 5};
  WEFT_FIELDS(table, head)
};

TEST(Sequential, NamesVariablesByTheirLayersPosition) {
  nn::Sequential net(nn::Linear(2, 3, {.bias = false}), relu, nn::Sequential(relu, nn::RMSNorm(3)));
  net.push_back(nn::Linear(3, 1));
  EXPECT_EQ(net.size(), 4);
  EXPECT_EQ(names_of(net), (Names{"0.weight", "2.1.weight", "3.weight", "3.bias"}));
  EXPECT_EQ(names_of(std::tie(net)).front(), "0.0.weight");
}

TEST(Sequential, RunsItsLayersInOrderAndPassesOnTheMode) {
  const auto twice = [](const Tensor& x) { return x * 2; };
  const nn::Sequential net(twice, nn::Sequential(nn::Dropout(1)),
                           [](const Tensor& x) { return x + 1; });
  EXPECT_TRUE(holds(net(floats({3}), nn::eval), {7}));
  EXPECT_TRUE(holds(net(floats({3}), nn::train), {1}));
  EXPECT_TRUE(fails([&] { net(floats({3})); }, {"Sequential", "needs the mode"}));
  EXPECT_TRUE(holds(nn::Sequential(twice, relu)(floats({3, -3})), {6, 0}));
  EXPECT_TRUE(holds(nn::Sequential()(floats({3})), {3}));
}

TEST(Sequential, GivesALayerOnlyAsItsOwnType) {
  nn::Sequential net(relu, nn::Linear(1, 1, {.bias = false}));
  const auto forward = compile([&](const Tensor& x) { return net(x); });
  forward(floats({3}));
  nn::init::constant(net.at<nn::Linear>(1).weight, 2);
  EXPECT_TRUE(holds(forward(floats({3})), {6}));
  EXPECT_TRUE(
      holds(grad([](const nn::Sequential& n) { return sum(n(floats({3}))); })(net)["1.weight"],
            {1, 1}, {3}));
  EXPECT_TRUE(fails([&] { net.at<nn::Linear>(0); }, {"Sequential", "layer 0", "type"}));
  EXPECT_TRUE(fails([&] { net.at<nn::Linear>(2); }, {"Sequential", "no layer 2"}));
}

TEST(Freeze, KeepsAPartFromTrainingUntilItIsLifted) {
  Net net;
  optim::AdamW adamw(net);
  const Tensors first = values_of(net.first), last = values_of(net.last);
  nn::freeze(net.first);
  train_once(net, adamw);
  EXPECT_TRUE(same_bits(values_of(net.first), first));
  EXPECT_FALSE(same_bits(values_of(net.last), last));
  nn::freeze(net.first, false);
  train_once(net, adamw);
  EXPECT_FALSE(same_bits(values_of(net.first), first));
}

TEST(Freeze, OnceLiftedLeavesRunningStatisticsToTheirLayer) {
  const Net plain;
  Net thawed = nn::clone(plain);
  nn::freeze(thawed);
  nn::freeze(thawed, false);
  optim::AdamW for_plain(plain), for_thawed(thawed);
  train_once(plain, for_plain);
  train_once(thawed, for_thawed);
  EXPECT_TRUE(same_bits(values_of(thawed), values_of(plain)));
}

TEST(Freeze, IsNotLiftedFromWhatWasMadeFrozen) {
  nn::BatchNorm norm(2);
  nn::freeze(norm);
  Variable weight = norm.weight->clone();
  nn::freeze(norm, false);
  nn::freeze(weight, false);
  EXPECT_TRUE(norm.running_var.frozen());
  EXPECT_FALSE(norm.weight->frozen() || weight.frozen());
}

TEST(Clone, HasTheSameValuesAndFrozenPartsButItsOwnVariables) {
  Net net(6);
  nn::to(net, DType::f64);
  nn::freeze(net.first);
  const Tensors before = values_of(net);
  const Net copy = nn::clone(net, 6);
  EXPECT_TRUE(same_bits(values_of(copy), before));
  EXPECT_TRUE(copy.first.weight.frozen());
  optim::Sgd sgd(copy, {.lr = 1});
  train_once(copy, sgd);
  EXPECT_FALSE(same_bits(values_of(copy), before));
  EXPECT_TRUE(same_bits(values_of(net), before));
}

TEST(Clone, KeepsTiesWithinTheCopy) {
  const Tied tied, copy = nn::clone(tied);
  EXPECT_TRUE(copy.head.weight.is(copy.table.weight));
  EXPECT_FALSE(copy.head.weight.is(tied.head.weight));
  EXPECT_TRUE(same_bits(values_of(copy), values_of(tied)));
}

TEST(Clone, OfASequentialTakesANewOneToFill) {
  const auto make = [] { return nn::Sequential(nn::Linear(2, 3), relu); };
  const nn::Sequential net = make();
  EXPECT_TRUE(same_bits(values_of(nn::clone(net, make())), values_of(net)));
  EXPECT_TRUE(fails([&] { nn::clone(net); }, {"clone", "2 variables", "arguments"}));
}

TEST(Clone, RefusesAModuleThatItsConstructorWouldNotMake) {
  EXPECT_TRUE(fails([] { nn::clone(Net(6)); }, {"clone", "first.weight", "[6, 3]", "[4, 3]"}));
  Net net(3);
  net.last.weight = net.first.weight.share();
  EXPECT_TRUE(fails([&] { nn::clone(net, 3); }, {"clone", "last.weight", "tied"}));
}

TEST(To, ConvertsFloatingVariablesAndACompiledFunctionFollows) {
  Net net;
  const auto weight = compile([&] { return net.first.weight * 2; });
  const Tensor before = weight();
  nn::to(net, DType::f64);
  EXPECT_TRUE(matches(weight(), cast(before, DType::f64)));
  EXPECT_EQ(net.norm.running_var.dtype(), DType::f64);
  EXPECT_EQ(net.norm.num_batches_tracked.dtype(), DType::i64);
  EXPECT_TRUE(net.norm.running_var.frozen());
}

TEST(To, KeepsTies) {
  Tied tied;
  nn::to(tied, DType::bf16);
  nn::to(tied, "reference");
  EXPECT_TRUE(tied.head.weight.is(tied.table.weight));
  EXPECT_EQ(tied.head.weight.dtype(), DType::bf16);
}

TEST(To, ADeviceIsFollowedByAnOptimizerMadeAfterwards) {
  const Net home;
  Net moved = nn::clone(home);
  nn::to(moved, "reference");
  const optim::Controls controls{.schedule = optim::warm_up(2), .max_grad_norm = 0.1};
  optim::Adam at_home(home, {.lr = 0.1, .eps = 0.01}, controls),
      away(moved, {.lr = 0.1, .eps = 0.01}, controls);
  for (int step = 0; step < 2; ++step) {
    train_once(home, at_home);
    train_once(moved, away);
  }
  const Tensors got = values_of(moved), want = values_of(home);
  for (std::size_t i = 0; i < got.size(); ++i) {
    EXPECT_EQ(got[i].device(), "reference");
    EXPECT_TRUE(matches(got[i], want[i], 1e-5)) << "variable " << i;
  }
  EXPECT_EQ(values_of(away).back().device(), "reference");
  EXPECT_EQ(nn::clone(moved).last.weight.value().device(), "reference");
}

TEST(To, RefusesBadInputAndChangesNothing) {
  Net net;
  const Tensors before = values_of(net);
  EXPECT_TRUE(fails([&] { nn::to(net, DType::i32); }, {"to", "i32"}));
  EXPECT_TRUE(fails([&] { nn::to(net, "abacus"); }, {"to", "abacus"}));
  EXPECT_TRUE(fails([&] { compile([&] { nn::to(net, DType::f64); })(); }, {"compile"}));
  EXPECT_TRUE(same_bits(values_of(net), before));
}

TEST(Summary, CountsATiedVariableOnce) {
  Tied tied;
  nn::freeze(tied.head.bias);
  EXPECT_EQ(nn::summary(tied),
            "table.weight  f32[5, 2]                         10\n"
            "head.weight   f32[5, 2]                         10  tied to table.weight\n"
            "head.bias     f32[5]                             5  frozen\n"
            "10 trainable and 5 frozen numbers, in 0.00 MB\n");
  EXPECT_TRUE(nn::summary(nn::Linear(499, 500)).ends_with("in 1.00 MB\n"));
}

}  // namespace
}  // namespace weft::test
