// Memory budgets and checkpoints, which compute values again and change no bits.

#include <gmock/gmock.h>
#include <weft/weft.h>

#include <algorithm>

#include "support/checks.h"
#include "support/models.h"

namespace weft::test {
namespace {

using X = const Tensor&;

struct ResidualBlock {
  Tensor operator()(X x) const {
    return relu(x + dropout(norm(conv(x), nn::train), 0.1, nn::train));
  }

  nn::Conv2d conv{16, 16, 3, {.padding = 1}};
  nn::BatchNorm norm{16};
  WEFT_FIELDS(conv, norm)
  static Sizes input_sizes() { return {16, 16, 12, 12}; }
};

struct SmallBlock : ResidualBlock {
  static Sizes input_sizes() { return {8, 16, 6, 6}; }
};

struct AttentionBlock {
  Tensor operator()(X x) const { return layer(x, nn::train, {.causal = true}); }

  nn::TransformerEncoderLayer layer{16, 2, {.feedforward = 64, .gelu = true}};
  WEFT_FIELDS(layer)
  static Sizes input_sizes() { return {16, 32, 16}; }
};

/// With nothing across the batch, a whole pass is one region.
struct DenseBlock {
  Tensor operator()(X x) const { return tanh(second(relu(first(x)))); }

  nn::Linear first{32, 32}, second{32, 32};
  WEFT_FIELDS(first, second)
  static Sizes input_sizes() { return {1001, 32}; }
};

template <class Block>
struct Trainer {
  static constexpr int kDepth = 12;

  Tensor loss(Tensor x) const {
    for (std::size_t i = 0; i < blocks.size(); i += 2) {
      const auto pair = [&](X y) { return blocks[i + 1](blocks[i](y)); };
      x = marks_checkpoints ? checkpoint(pair)(x) : pair(x);
    }
    return mean(square(x - 1));
  }
  auto step() {
    return [this](X x) { return sgd.minimize([&] { return loss(x); }); };
  }
  PlanSummary plan(const CompileOptions& options = {}) {
    return trace(step(), {{DType::f32, Block::input_sizes()}}).plan({}, options);
  }
  Tensors after_two_steps(const auto& one_step) {
    Tensors seen{one_step(noise(Block::input_sizes(), 1)),
                 one_step(noise(Block::input_sizes(), 2))};
    std::ranges::copy(values_of(std::tie(blocks, sgd, default_generator())),
                      std::back_inserter(seen));
    return seen;
  }
  Tensors train(const CompileOptions& options = {}) {
    return after_two_steps(compile(step(), options));
  }

  bool marks_checkpoints = false;
  std::vector<Block> blocks = (manual_seed(0), std::vector<Block>(kDepth));
  optim::Sgd sgd{blocks, {.lr = 0.1, .momentum = 0.9}};
};

template <class Block>
class Budget : public testing::Test {
  ScopedDevice device_{{"cpu"}};
  ScopedThreads threads_{2};
};
using Blocks = testing::Types<ResidualBlock, AttentionBlock, DenseBlock>;
TYPED_TEST_SUITE(Budget, Blocks, );

TYPED_TEST(Budget, IsMetWithTheSameBits) {
  const PlanSummary free = Trainer<TypeParam>().plan();
  const CompileOptions half{.memory_budget = free.memory_bytes / 2};
  const PlanSummary tight = Trainer<TypeParam>().plan(half);
  EXPECT_LE(tight.memory_bytes, half.memory_budget);
  EXPECT_LT(tight.kernels.size(), 2 * free.kernels.size());
  const Tensors want = Trainer<TypeParam>().train();
  EXPECT_TRUE(same_bits(Trainer<TypeParam>().train(half), want));
  EXPECT_EQ(Trainer<TypeParam>().plan({.memory_budget = free.memory_bytes}).text, free.text);
}

TYPED_TEST(Budget, ThatIsTooSmallGivesTheLeastThatWouldDo) {
  const Tensors want = Trainer<TypeParam>().train();
  Trainer<TypeParam> trainer;
  const std::uint64_t least = least_budget([&] { trainer.train({.memory_budget = 0}); });
  EXPECT_TRUE(fails([&] { trainer.train({.memory_budget = least - 1}); },
                    {"compile", std::to_string(least - 1), std::to_string(least)}));
  EXPECT_TRUE(same_bits(trainer.train({.memory_budget = least}), want));
  EXPECT_LE(trainer.plan({.memory_budget = least}).memory_bytes, least);
}

TYPED_TEST(Budget, CheckpointsSaveMemoryWithTheSameBits) {
  using Marked = Trainer<TypeParam>;
  EXPECT_LT(Marked{true}.plan().memory_bytes, Marked{false}.plan().memory_bytes * 2 / 3);
  const Tensors want = Marked{false}.train();
  EXPECT_TRUE(same_bits(Marked{true}.train(), want));

  Marked plain{false};
  const Tensors uncompiled = plain.after_two_steps(plain.step());
  Marked marked{true};
  EXPECT_TRUE(same_bits(marked.after_two_steps(marked.step()), uncompiled));
}

WEFT_SUITE_ON_EACH_DEVICE(BudgetOnEachDevice);

TEST_P(BudgetOnEachDevice, ChangesNoBits) {
  const CompileOptions half{.memory_budget = Trainer<SmallBlock>().plan().memory_bytes / 2};
  const Tensors want = Trainer<SmallBlock>().train();
  EXPECT_TRUE(same_bits(Trainer<SmallBlock>().train(half), want));
}

std::ptrdiff_t count_of(const PlanSummary& plan, const char* kernel) {
  return std::ranges::count(plan.kernels, kernel);
}

TEST(Budgets, TheCheapestValuesAreDroppedFirst) {
  const ScopedDevice device({"cpu"});
  Trainer<ResidualBlock> trainer;
  const PlanSummary free = trainer.plan(),
                    tight = trainer.plan({.memory_budget = free.memory_bytes * 3 / 4});
  EXPECT_GT(count_of(tight, "map"), count_of(free, "map"));
  EXPECT_EQ(count_of(tight, "conv"), count_of(free, "conv"));
}

TEST(Budgets, CoverTwoUpdatesInOneCallAndRunEachCallbackOnce) {
  const ScopedDevice device({"cpu"});
  int calls = 0;
  const auto twice = [&](Trainer<DenseBlock>& trainer) {
    return [&](X x) {
      const auto loss = [&] { return trainer.loss(callback(sin(x), [&](X) { ++calls; })); };
      trainer.sgd.minimize(loss);
      return trainer.sgd.minimize(loss);
    };
  };
  Trainer<DenseBlock> free, tight;
  const std::uint64_t bytes =
      trace(twice(free), {{DType::f32, DenseBlock::input_sizes()}}).plan().memory_bytes;
  const Tensors want = free.after_two_steps(compile(twice(free)));
  EXPECT_TRUE(
      same_bits(tight.after_two_steps(compile(twice(tight), {.memory_budget = bytes / 2})), want));
  EXPECT_EQ(calls, 8);
}

TEST(Budgets, AnOuterCheckpointLeavesTheInnerOnesTheirEffect) {
  Trainer<DenseBlock> trainer{true};
  const auto loss = checkpoint([&](X x) { return trainer.loss(x); });
  const auto step = [&](X x) { return trainer.sgd.minimize([&] { return loss(x); }); };
  EXPECT_LE(trace(step, {{DType::f32, DenseBlock::input_sizes()}}).plan().memory_bytes,
            trainer.plan().memory_bytes);
}

TEST(Budgets, DropoutKeepsNoTableAsLargeAsItsInput) {
  const Graph graph =
      trace([](X x) { return dropout(x, 0.5, nn::train); }, {{DType::f32, {64, 8, 32, 32}}});
  const std::string text = testing::PrintToString(graph);
  EXPECT_THAT(text, testing::HasSubstr("u64[1024] = input"));
  EXPECT_THAT(text, testing::Not(testing::ContainsRegex("u64.(524288|64, 8, 32, 32). = input")));
  manual_seed(3);
  const Tensor flat = uniform({64 * 8 * 300});
  manual_seed(3);
  EXPECT_TRUE(same_bits(flatten(uniform({64, 8, 300})), flat));
}

TEST(Budgets, CheckpointsTakeModulesAndNestInGradientsOfAnyOrder) {
  const DenseBlock block;
  const auto curvature = [&](const auto& layer) {
    const auto slope = grad([&](X x) { return sum(layer(layer(x))); });
    return grad([&](X x) { return sum(square(slope(x))); })(noise({64, 32}));
  };
  EXPECT_TRUE(same_bits(curvature(checkpoint(checkpoint(block))), curvature(block)));
}

}  // namespace
}  // namespace weft::test
