#include <weft/graph.h>
#include <weft/ops.h>

#include <sstream>
#include <tuple>

#include "support/checks.h"

namespace weft::test {
namespace {

using enum DType;

TEST(Graphs, KnowTheirTypesInTermsOfNamedSizes) {
  const Graph graph = trace([](const Tensor& x) { return std::tuple(flatten(x), argmax(x, 1)); },
                            {{f32, {"batch", 3}}});
  EXPECT_EQ(graph.input_types(), (std::vector<TensorType>{{f32, {"batch", 3}}}));
  EXPECT_EQ(graph.output_types(),
            (std::vector<TensorType>{{f32, {Dim("batch") * 3}}, {i64, {"batch"}}}));
}

TEST(Graphs, RunAtAnyBatch) {
  const Graph graph =
      trace([](const Tensor& x) { return mean(reshape(x, {-1, 2}), 0); }, {{f32, {"batch", 4}}});
  EXPECT_TRUE(holds(graph({counting({1, 4})})[0], {1, 2}));
  EXPECT_TRUE(holds(graph({counting({2, 4})})[0], {3, 4}));
  EXPECT_TRUE(holds(graph({counting({0, 4})})[0], {kNan, kNan}));
}

TEST(Graphs, TakeANamedBatchThroughEveryKindOfLayer) {
  const Tensor filters = noise({4, 2, 3, 3});
  const Tensor weight = noise({5, 8});
  const auto net = [&](const Tensor& images) {
    const Tensor x = group_norm(conv2d(pad(images, {1, 1, 1, 1}), filters), 2);
    const Tensor tokens = flatten(concat({max_pool2d(x, 2), avg_pool2d(x, 2)}, -1), 2);
    const Tensor mixed = layer_norm(attention(tokens, tokens, tokens, {.causal = true}), {8});
    return topk(cumsum(softmax(linear(mixed, weight)), -1), 2).values;
  };
  const Graph graph = trace(net, {{f32, {"batch", 2, 4, 4}}});
  for (const std::int64_t batch : {0, 1, 3}) {
    const Tensor images = noise({batch, 2, 4, 4});
    EXPECT_TRUE(matches(graph({images})[0], net(images), kFewRoundings)) << batch;
  }
}

TEST(Graphs, MayReturnInputsConstantsAndOneValueTwice) {
  const Graph graph = trace(
      [](const Tensor& x) {
        const Tensor y = x + 1;
        return Tensors{x, floats({7}), y, y};
      },
      {{f32, {1}}});
  const Tensors results = graph({floats({2})});
  eval(results);
  EXPECT_TRUE(holds(results[0], {2}));
  EXPECT_TRUE(holds(results[1], {7}));
  EXPECT_TRUE(holds(results[2], {3}));
  EXPECT_TRUE(holds(results[3], {3}));
}

TEST(Graphs, MayBeEmpty) {
  const Graph graph({}, [](std::span<const Tensor>) { return Tensors(); });
  EXPECT_TRUE(graph({}).empty());
  EXPECT_TRUE(graph.plan().kernels.empty());
}

TEST(Graphs, AreInlinedIntoOneAnother) {
  const Graph inner = trace([](const Tensor& x) { return exp(x); }, {{f32, {"n"}}});
  const Graph outer = trace([&](const Tensor& x) { return log(inner({x})[0]); }, {{f32, {2}}});
  EXPECT_EQ(outer.operations(), (std::vector<std::string>{"exp", "log"}));
}

TEST(Graphs, ReadAndWriteVariablesWhenCalledAndNotWhenTraced) {
  Variable total(floats({1}));
  const Graph graph = trace([&](const Tensor& x) { total.assign(total + x); }, {{f32, {1}}});
  EXPECT_TRUE(holds(total, {1}));
  graph({floats({10})});
  graph({floats({100})});
  EXPECT_TRUE(holds(total, {111}));
}

TEST(Graphs, PrintTheirOperationsAndShapes) {
  const Graph graph = trace([](const Tensor& x) { return exp(x); }, {{f32, {"batch", 3}}});
  const std::string text = (std::ostringstream() << graph).str();
  EXPECT_NE(text.find("exp"), std::string::npos) << text;
  EXPECT_NE(text.find("[batch, 3]"), std::string::npos) << text;
}

TEST(GraphErrors, InputsMustFitTheSignature) {
  const Graph graph = trace([](const Tensor& a, const Tensor& b) { return a + b; },
                            {{f32, {"batch", 3}}, {f32, {"batch", 3}}});
  const Tensor x = zeros({2, 3});
  EXPECT_TRUE(fails([&] { graph({x}); }, {"2", "1"}));
  EXPECT_TRUE(fails([&] { graph({x, zeros({2, 4})}); }, {"[batch, 3]", "[2, 4]"}));
  EXPECT_TRUE(fails([&] { graph({x, zeros({5, 3})}); }, {"batch", "5"}));
  EXPECT_TRUE(fails([&] { graph({x, zeros({2, 3}, f64)}); }, {"f32", "f64"}));
  EXPECT_TRUE(fails([&] { graph.plan(); }, {"batch"}));
}

TEST(GraphErrors, WhatNamedSizesCannotSayIsAnError) {
  const auto traced = [](auto function) { return [=] { trace(function, {{f32, {"batch"}}}); }; };
  EXPECT_TRUE(fails(traced([](const Tensor& x) { return slice(x, 0, 1); }), {"slice:", "batch"}));
  EXPECT_TRUE(
      fails(traced([](const Tensor& x) { return reshape(x, {-1, 2}); }), {"reshape:", "batch"}));
  EXPECT_TRUE(fails(traced([](const Tensor& x) { return x + ones({3}); }), {"[batch]", "[3]"}));
}

}  // namespace
}  // namespace weft::test
