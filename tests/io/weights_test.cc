#include <gtest/gtest.h>
#include <weft/weft.h>

#include <thread>

#include "io/files.h"
#include "support/checks.h"

namespace weft::test {
namespace {

struct Stack {
  nn::Conv2d conv{1, 2, 3};
  nn::Linear head{2, 3, {.bias = false}};
  WEFT_FIELDS(conv, head)
};

struct Pair {
  Variable a{zeros({2})}, b{zeros({2})};
  WEFT_FIELDS(a, b)
};

class Weights : public InScratchFolder {
 protected:
  const std::string file = path("weights.safetensors");
};

TEST_F(Weights, RoundTripUnderPyTorchNames) {
  const Stack saved;
  save(file, saved);
  const TensorMap stored = load_tensors(file);
  EXPECT_EQ(stored.size(), 3);

  Stack loaded;
  load(file, loaded);
  EXPECT_TRUE(same_bits(loaded.conv.weight, saved.conv.weight));
  EXPECT_TRUE(same_bits(loaded.head.weight, saved.head.weight));
  EXPECT_TRUE(same_bits(stored.at("conv.weight"), saved.conv.weight));
  EXPECT_TRUE(same_bits(stored.at("conv.bias"), *loaded.conv.bias));
}

TEST_F(Weights, ReachACompiledFunctionAndOutliveTheirFile) {
  Pair pair;
  const auto total = compile([&] { return sum(pair.a + pair.b); });
  EXPECT_TRUE(holds_scalar(total(), 0));
  save_tensors(file, {{"a", ones({2})}, {"b", ones({2})}});
  load(file, pair);
  write("weights.safetensors", "overwritten");
  EXPECT_TRUE(holds_scalar(total(), 4));
}

TEST_F(Weights, ConvertBetweenFloatingDTypesOnly) {
  Pair pair;
  save_tensors(file, {{"a", full({2}, 1.5, DType::bf16)}, {"b", full({2}, 2.5, DType::f64)}});
  load(file, pair);
  EXPECT_TRUE(matches(pair.a, full({2}, 1.5)));
  EXPECT_TRUE(matches(pair.b, full({2}, 2.5)));

  save_tensors(file, {{"a", ones({2})}, {"b", arange(2)}});
  EXPECT_TRUE(fails([&] { load(file, pair); }, {"\"b\" is i64"}));
}

TEST_F(Weights, ListEveryMismatchAndChangeNothing) {
  Stack stack;
  const Tensor before = stack.conv.weight;
  save_tensors(
      file,
      {{"conv.weight", ones({2, 1, 3, 3})}, {"head.weight", ones({2, 3})}, {"stray", ones({1})}});
  EXPECT_TRUE(fails([&] { load(file, stack); }, {file, "missing \"conv.bias\"", "\"head.weight\"",
                                                 "[2, 3]", "[3, 2]", "unexpected \"stray\""}));
  EXPECT_TRUE(same_bits(stack.conv.weight, before));
}

TEST_F(Weights, SayWhenNoNameMatches) {
  Stack stack;
  save_tensors(file, {{"stray", ones({1})}});
  EXPECT_TRUE(fails([&] { load(file, stack); }, {"No name matches"}));
}

TEST_F(Weights, NeedOneNameOfATiedVariable) {
  Pair pair;
  pair.b = pair.a.share();
  save_tensors(file, {{"b", ones({2})}});
  load(file, pair);
  EXPECT_TRUE(holds(pair.a, {1, 1}));
  save(file, pair);
  EXPECT_EQ(load_tensors(file).size(), 2);
}

TEST_F(Weights, AreSavedAsOfOneMomentWhileAnotherThreadLoads) {
  WEFT_NEEDS(kThreads);
  save_tensors(path("zeros"), {{"a", zeros({2})}, {"b", zeros({2})}});
  save_tensors(path("ones"), {{"a", ones({2})}, {"b", ones({2})}});
  Pair pair;
  const std::jthread loader([&](const std::stop_token& stop) {
    for (bool odd = false; !stop.stop_requested(); odd = !odd) {
      load(path(odd ? "ones" : "zeros"), pair);
    }
  });
  for (int round = 0; round < 50; ++round) {
    save(file, pair);
    const TensorMap stored = load_tensors(file);
    ASSERT_TRUE(same_bits(stored.at("a"), stored.at("b")));
  }
}

}  // namespace
}  // namespace weft::test
