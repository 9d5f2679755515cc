#include <weft/compile.h>
#include <weft/device.h>
#include <weft/module.h>
#include <weft/ops.h>
#include <weft/random.h>

#include <tuple>

#include "support/checks.h"

namespace weft::test {
namespace {

using enum DType;

TEST(Compile, TracesOnceForEachSignature) {
  int traces = 0;
  const auto twice = compile([&](const Tensor& x) {
    ++traces;
    return x * 2;
  });
  EXPECT_TRUE(holds(twice(floats({1})), {2}));
  EXPECT_TRUE(holds(twice(floats({2}) + 1), {6}));
  EXPECT_EQ(traces, 1);
  EXPECT_TRUE(holds(twice(floats({1, 2})), {2, 4}));
  EXPECT_TRUE(matches(twice(tensor({4})), tensor({8})));
  EXPECT_TRUE(holds(twice(floats({5})), {10}));
  EXPECT_EQ(traces, 3);
}

TEST(Compile, ANumberArgumentChangesWithoutANewTrace) {
  int traces = 0;
  const auto scale = compile([&](const Tensor& x, const Tensor& factor) {
    ++traces;
    return x * factor;
  });
  for (const double factor : {1.0, 0.0, 2.5}) {
    EXPECT_TRUE(matches(scale(floats({2}), factor), floats({2 * factor})));
  }
  EXPECT_EQ(traces, 1);
}

TEST(Compile, CapturedNumbersAreFrozenAndVariablesAreNot) {
  double offset = 1;
  Variable weight(counting({2, 2}));
  const auto apply = compile([&](const Tensor& x) { return matmul(x, weight * 2) + offset; });
  EXPECT_TRUE(holds(apply(floats({1, 0})), {1, 3}));
  offset = 100;
  weight.assign(weight + 10);
  EXPECT_TRUE(holds(apply(floats({1, 0})), {21, 23}));
}

TEST(Compile, SeesAVariableThatAnotherCompiledFunctionWroteInPlace) {
  Variable weight(ones({20, 20}));
  const auto apply = compile([&](const Tensor& x) { return sum(linear(x, weight)); });
  const auto grow = compile([&] { weight.assign(weight + 1); });
  for (int calls = 1; calls <= 3; ++calls) {
    EXPECT_TRUE(holds_scalar(apply(ones({10, 20})), 4000 * calls));
    grow();
  }
}

TEST(Compile, FollowsAVariableToANewShape) {
  Variable values(floats({1, 2}));
  const auto average = compile([&] { return mean(values); });
  EXPECT_TRUE(holds_scalar(average(), 1.5));
  values.assign(floats({1, 2, 3, 6}));
  EXPECT_TRUE(holds_scalar(average(), 3));
}

TEST(Compile, DrawsFreshRandomNumbersFromTheSameStreamAsUncompiledCode) {
  Generator generator(5);
  Generator twin(5);
  const auto next = compile([&] { return uniform({9}, {.generator = &generator}); });
  const Tensor first = next();
  const Tensor second = next();
  EXPECT_FALSE(equal(first, second));
  EXPECT_TRUE(same_bits(first, uniform({9}, {.generator = &twin})));
  EXPECT_TRUE(same_bits(second, uniform({9}, {.generator = &twin})));
}

struct Batch {
  Tensor scale;
  Tensors parts;
  WEFT_FIELDS(scale, parts)
};

TEST(Compile, TakesAndReturnsTuplesVectorsAndStructs) {
  const auto rescale = compile([](Batch batch, const std::tuple<Tensor, Tensor>& pair) {
    for (Tensor& part : batch.parts) part = part * batch.scale;
    return std::tuple(batch, std::get<0>(pair) - std::get<1>(pair));
  });
  const std::tuple pair(floats({5}), floats({3}));
  for (const std::size_t length : {2U, 3U, 2U}) {
    const auto [batch, difference] =
        rescale(Batch{floats({10}), Tensors(length, floats({1, 2}))}, pair);
    ASSERT_EQ(batch.parts.size(), length);
    EXPECT_TRUE(holds(batch.parts.back(), {10, 20}));
    EXPECT_TRUE(holds(batch.scale, {10}));
    EXPECT_TRUE(holds(difference, {2}));
  }
}

TEST(Compile, TellsApartVectorsThatShareOutTheSameTensors) {
  const auto first_of = compile([](const Tensors& a, const Tensors&) { return a; });
  const Tensor x = floats({1});
  EXPECT_EQ(first_of(Tensors{x}, Tensors{x, x}).size(), 1U);
  EXPECT_EQ(first_of(Tensors{x, x}, Tensors{x}).size(), 2U);
}

TEST(Compile, DoesNotAssumeThatArgumentsStayEqual) {
  const auto subtract = compile([](const Tensor& a, const Tensor& b) { return a - b; });
  const Tensor x = floats({5});
  EXPECT_TRUE(holds(subtract(x, x), {0}));
  EXPECT_TRUE(holds(subtract(x, floats({1})), {4}));
}

TEST(Compile, ASignatureWithANamedSizeIsTracedOnceForEveryBatch) {
  int traces = 0;
  const auto number_rows = compile(
      [&](const Tensor& x) {
        ++traces;
        return sum(x, 1) + arange(x.shape()[0]);
      },
      {{f32, {"batch", 2}}});
  EXPECT_EQ(traces, 1);
  EXPECT_TRUE(holds(number_rows(ones({3, 2})), {2, 3, 4}));
  EXPECT_TRUE(holds(number_rows(ones({1, 2})), {2}));
  EXPECT_TRUE(holds(number_rows(ones({0, 2})), {}));
  EXPECT_EQ(traces, 1);
  EXPECT_TRUE(fails([&] { number_rows(ones({3, 5})); }, {"[batch, 2]", "[3, 5]"}));
}

TEST(Compile, NeverOverwritesItsArgumentsOrEarlierResults) {
  const auto next = compile([](const Tensor& x) { return x + slice(x + 1, 0, {}, {}, -1); });
  Tensors history{floats({0, 1})};
  for (int call = 0; call < 4; ++call) history.push_back(next(history.back()));
  const Tensor lazy = next(history[0]) * 10;
  eval(next(history[3]));
  EXPECT_TRUE(holds(history[0], {0, 1}));
  EXPECT_TRUE(holds(history[1], {2, 2}));
  EXPECT_TRUE(holds(history[2], {5, 5}));
  EXPECT_TRUE(holds(history[4], {23, 23}));
  EXPECT_TRUE(holds(lazy, {20, 20}));
}

TEST(Compile, ResultsOutliveTheFunctionAndTheCaches) {
  const Tensor result = compile([](const Tensor& x) { return x + 1; })(floats({1}));
  release_caches();
  EXPECT_TRUE(holds(result, {2}));
}

TEST(Compile, OneCompiledFunctionCallsAnother) {
  Variable calls(zeros({}));
  const auto inner = compile([&](const Tensor& x, const Tensor& step) {
    calls.assign(calls + 1);
    return x + step;
  });
  const auto outer = compile([&](const Tensor& x) { return inner(inner(x, 1), 10); });
  EXPECT_TRUE(holds(outer(outer(floats({0}))), {22}));
  EXPECT_TRUE(holds_scalar(calls, 4));
}

TEST(Compile, ConstantsCanBeReadWhileTracing) {
  const auto scale =
      compile([](const Tensor& x) { return x * sum(arange(x.size(0))).item<int>(); });
  EXPECT_TRUE(holds(scale(ones({3})), {3, 3, 3}));
}

TEST(CheckingMode, ReportsACapturedNumberThatChanged) {
  double offset = 1;
  const auto shift = compile([&](const Tensor& x) { return x + offset; }, {.check = true});
  EXPECT_TRUE(holds(shift(floats({1})), {2}));
  offset = 100;
  EXPECT_TRUE(fails([&] { shift(floats({1})); }, {"compile"}));
}

TEST(CheckingMode, ReportsACapturedTensorOrBranchThatChanged) {
  Tensor offset = floats({1});
  bool adds = true;
  const auto shift =
      compile([&](const Tensor& x) { return adds ? x + offset : x - offset; }, {.check = true});
  shift(floats({1}));
  adds = false;
  EXPECT_TRUE(fails([&] { shift(floats({1})); }, {"compile"}));
  adds = true;
  offset = floats({2});
  EXPECT_TRUE(fails([&] { shift(floats({1})); }, {"compile"}));
}

TEST(CheckingMode, AcceptsWhatIsMeantToChangeAndWritesOncePerCall) {
  Variable total(floats({0}));
  const auto step = compile(
      [&](const Tensor& amount) {
        total.assign(total + amount * floats({1}));
        return uniform({2});
      },
      {.check = true});
  for (const double amount : {1, 10, 100}) step(amount);
  EXPECT_TRUE(holds(total, {111}));
}

TEST(CompileErrors, AShapeMayDependOnConstantsButNotOnArguments) {
  const auto positions = compile([](const Tensor& x) { return nonzero(x); });
  const auto positives = compile([](const Tensor& x) { return masked_select(x, x > 0); });
  const auto odd_ones =
      compile([](const Tensor& x) { return masked_select(x, (arange(4) & 1) == 1); });
  EXPECT_TRUE(fails([&] { positions(counting({4})); }, {"nonzero:", "compile"}));
  EXPECT_TRUE(fails([&] { positives(counting({4})); }, {"masked_select:", "compile"}));
  EXPECT_TRUE(holds(odd_ones(counting({4})), {1, 3}));
}

TEST(CompileErrors, ArgumentsAndVariablesCannotBeReadWhileTracing) {
  const Variable weight(floats({1}));
  const auto reads_argument = compile([](const Tensor& x) { return x * (x + 1).item<float>(); });
  const auto reads_variable =
      compile([&](const Tensor& x) { return x * weight.value().item<float>(); });
  EXPECT_TRUE(fails([&] { reads_argument(floats({1})); }, {"compile"}));
  EXPECT_TRUE(fails([&] { reads_variable(floats({1})); }, {"compile"}));
  EXPECT_TRUE(holds(weight + 1, {2})) << "a failed trace must not leave the thread tracing";
}

TEST(CompileErrors, AValueThatEscapedItsTraceCannotBeRead) {
  Tensor escaped;
  compile([&](const Tensor& x) { escaped = x + 1; })(floats({1}));
  EXPECT_TRUE(fails([&] { escaped.item<float>(); }, {"compile"}));
}

TEST(CompileErrors, AVariableKeepsItsShapeInside) {
  Variable weight(floats({1}));
  const auto resize = compile([&] { weight.assign(ones({3})); });
  EXPECT_TRUE(fails(resize, {"assign:", "[1]", "[3]"}));
}

}  // namespace
}  // namespace weft::test
