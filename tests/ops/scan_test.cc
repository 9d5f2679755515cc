#include <weft/compile.h>
#include <weft/grad.h>
#include <weft/ops.h>
#include <weft/random.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "support/checks.h"

namespace weft::test {
namespace {

using enum DType;
using X = const Tensor&;

/// Appends each row to the carry as a decimal digit, and outputs the carry.
std::pair<Tensor, Tensor> append_digit(X carry, X row) {
  const Tensor next = carry * 10 + row;
  return {next, next};
}

/// The product of the rows, and on the way each partial product.
std::pair<Tensor, Tensor> multiply_rows(X x) {
  return scan([](X carry, X row) { return std::pair(carry * row, carry * row); }, ones({}), x);
}

WEFT_SUITE_ON_EACH_DEVICE(Scans);

TEST_P(Scans, CarryStateAndStackOutputs) {
  const auto [last, outputs] = scan(append_digit, full({}, 9.0), floats({1, 2, 3}));
  EXPECT_TRUE(holds_scalar(last, 9123));
  EXPECT_TRUE(holds(outputs, {91, 912, 9123}));
}

TEST_P(Scans, InReverseKeepOutputsInTheOrderOfTheInputs) {
  const auto [last, outputs] = scan(append_digit, zeros({}), floats({1, 2, 3}), {.reverse = true});
  EXPECT_TRUE(holds_scalar(last, 321));
  EXPECT_TRUE(holds(outputs, {321, 32, 3}));
}

TEST_P(Scans, OfNoStepsReturnTheCarry) {
  const auto [last, outputs] = scan(append_digit, floats({4, 5}), zeros({0, 2}));
  EXPECT_TRUE(holds(last, {4, 5}));
  EXPECT_TRUE(holds(outputs, {0, 2}, {}));
  const auto total = [](X carry) { return sum(scan(append_digit, carry, zeros({0, 2})).first); };
  EXPECT_TRUE(holds(grad(total)(floats({4, 5})), {1, 1}));
}

TEST_P(Scans, TakeALengthInPlaceOfInputsAndMaySwapTheirCarries) {
  const auto fibonacci = [](const Tensors& pair, std::tuple<>) {
    return std::pair(Tensors{pair[1], pair[0] + pair[1]}, pair[0]);
  };
  const auto [last, outputs] =
      scan(fibonacci, Tensors{full({}, 0), full({}, 1)}, std::tuple(), {.length = 6});
  EXPECT_TRUE(holds(outputs, {0, 1, 1, 2, 3, 5}));
  EXPECT_TRUE(holds(stack(last), {8, 13}));
}

TEST_P(Scans, TakeStridedInputsAndGiveSeveralOutputs) {
  const auto body = [](X carry, const Tensors& rows) {
    return std::pair(carry, std::tuple(rows[0], rows[0] > rows[1]));
  };
  const Tensor x = counting({2, 2});
  const auto [copied, compared] = scan(body, zeros({}), Tensors{transpose(x), flip(x)}).second;
  EXPECT_TRUE(holds(copied, {2, 2}, {0, 2, 1, 3}));
  EXPECT_TRUE(matches(compared, tensor({false, false, false, true}, {2, 2})));
}

TEST_P(Scans, Nest) {
  const auto append_row = [](X carry, X row) { return scan(append_digit, carry, row); };
  const auto digits = [&](X x) { return scan(append_row, zeros({}), x); };
  const Tensor x = counting({2, 2}) + 1;
  EXPECT_TRUE(holds(digits(x).second, {2, 2}, {1, 12, 123, 1234}));
  EXPECT_TRUE(holds(grad(digits)(x), {2, 2}, {1000, 100, 10, 1}));
}

TEST_P(Scans, RunAtAnyNamedLengthAndWidth) {
  const auto digits = compile([](X start, X x) { return scan(append_digit, start, x).first; },
                              {{f32, {"width"}}, {f32, {"length", "width"}}});
  EXPECT_TRUE(holds(digits(zeros({2}), counting({3, 2})), {24, 135}));
  EXPECT_TRUE(holds(digits(ones({1}), counting({2, 1})), {101}));
  EXPECT_TRUE(holds(digits(ones({1}), counting({0, 1})), {1}));
}

TEST_P(Scans, WriteAVariableOnEachStep) {
  Variable total(zeros({}));
  const auto body = [&](X carry, X row) {
    const Tensor before = total;
    total.assign(total + row);
    return std::pair(carry, before);
  };
  const auto run = [&] { return scan(body, zeros({}), floats({1, 2, 3})).second; };
  EXPECT_TRUE(holds(run(), {0, 1, 3}));
  EXPECT_TRUE(holds(compile(run)(), {6, 7, 9}));
  EXPECT_TRUE(holds_scalar(total, 12));
}

TEST_P(Scans, DrawWhatALoopWrittenOutWouldDraw) {
  manual_seed(2);
  const auto body = [](X carry, std::tuple<>) { return std::pair(carry, uniform({3})); };
  const Tensor inside = scan(body, zeros({}), std::tuple(), {.length = 2}).second;
  const Tensor next = uniform({3});
  manual_seed(2);
  EXPECT_TRUE(same_bits({inside[0], inside[1], next}, {uniform({3}), uniform({3}), uniform({3})}));
}

TEST_P(Scans, CallBackOnEachStep) {
  std::vector<float> seen;
  const auto body = [&](X carry, X row) {
    callback(row, [&](X value) { seen.push_back(value.item<float>()); });
    return std::pair(carry, row);
  };
  compile([&](X x) { scan(body, zeros({}), x, {.reverse = true}); })(floats({1, 2, 3}));
  EXPECT_EQ(seen, (std::vector<float>{3, 2, 1}));
}

TEST_P(Scans, ReportABadIndexAtAnyStepAndThenWriteNothing) {
  Variable steps(zeros({}));
  const auto body = [&](X carry, X index) {
    steps.assign(steps + 1);
    return std::pair(carry, take(counting({17}), index));
  };
  const auto run = compile([&](X indices) { return scan(body, zeros({}), indices).second; });
  EXPECT_TRUE(fails([&] { run(tensor({0, 1, 23})); }, {"23", "17"}));
  EXPECT_TRUE(holds_scalar(steps, 0));
}

TEST_P(Scans, GiveGradientsToTheCarryTheInputsAndWhatTheBodyCaptures) {
  for (const bool reverse : {false, true}) {
    const auto horner = [=](const Tensors& x) {
      const auto body = [&](X carry, X row) { return std::pair(carry * x[2] + row, row); };
      return scan(body, x[0], reverse ? flip(x[1]) : x[1], {.reverse = reverse}).first;
    };
    // The result is 4 t^2 + 5 t + 6, at t = 3.
    const Tensors found = grad(horner)(Tensors{full({}, 4.0), floats({5, 6}), full({}, 3.0)});
    EXPECT_TRUE(holds_scalar(found[0], 9));
    EXPECT_TRUE(holds(found[1], {3, 1}));
    EXPECT_TRUE(holds_scalar(found[2], 29));
  }
}

TEST_P(Scans, GiveGradientsToVariablesBesideAnIntegerCarry) {
  const Variable weight(full({}, 2.0));
  const auto loss = [](const Variable& w) {
    const auto body = [&](X count, X row) { return std::pair(count + 1, w * row * count); };
    return sum(scan(body, full({}, 1), floats({1, 10, 100})).second);
  };
  EXPECT_TRUE(holds_scalar(grad(loss)(weight)[weight], 321));
}

TEST_P(Scans, AreDifferentiatedForwardAndTwice) {
  const Tensor x = floats({2, 3, 5});
  const auto partial_products = [](X y) { return multiply_rows(y).second; };
  EXPECT_TRUE(holds(jvp(partial_products, x, floats({0, 1, 0})).second, {0, 2, 10}));
  EXPECT_TRUE(holds(jacfwd(partial_products)(x), {3, 3}, {1, 0, 0, 3, 2, 0, 15, 10, 6}));
  EXPECT_TRUE(holds(hessian(multiply_rows)(x), {3, 3}, {0, 5, 3, 5, 0, 2, 3, 2, 0}));
}

TEST_P(Scans, TraceAndPlanTheirBodyOnceForAnyNumberOfSteps) {
  int traces = 0;
  const auto body = [&](X carry, X row) {
    ++traces;
    return append_digit(carry, row);
  };
  const Graph graph = trace([&](X x) { return scan(body, zeros({}), x); }, {{f32, {"length"}}});
  EXPECT_EQ(traces, 1);
  EXPECT_EQ(std::ranges::count(graph.operations(), "loop"), 1);
  EXPECT_EQ(graph.plan({Shape{10'000}}).kernels, graph.plan({Shape{10}}).kernels);
}

TEST(ScanErrors, SayWhatDoesNotAgree) {
  const auto keep = [](X carry, const auto&) { return std::pair(carry, carry); };
  EXPECT_TRUE(
      fails([] { scan(append_digit, zeros({1}), zeros({2, 3})); }, {"scan:", "[1]", "[3]"}));
  EXPECT_TRUE(
      fails([&] { scan(keep, zeros({}), Tensors{zeros({5}), zeros({7})}); }, {"scan:", "5", "7"}));
  EXPECT_TRUE(
      fails([&] { scan(keep, zeros({}), zeros({5}), {.length = 7}); }, {"scan:", "5", "7"}));
  EXPECT_TRUE(fails([&] { scan(keep, zeros({}), std::tuple()); }, {"scan:", "length"}));
  EXPECT_TRUE(fails([&] { scan(keep, zeros({}), zeros({})); }, {"scan:", "[]"}));
}

}  // namespace
}  // namespace weft::test
