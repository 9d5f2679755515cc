#include <weft/compile.h>
#include <weft/grad.h>
#include <weft/ops.h>

#include <tuple>

#include "support/checks.h"

namespace weft::test {
namespace {

using X = const Tensor&;

/// (a b, a^2, 3 b) of the vector (a, b).
Tensor mix(X x) { return stack({x[0] * x[1], square(x[0]), 3 * x[1]}); }

/// a^2 b of the vector (a, b).
Tensor scalar_mix(X x) { return square(x[0]) * x[1]; }

Tensor point() { return floats({2, 5}); }
Tensor jacobian_of_mix() { return stored({5, 2, 4, 0, 0, 3}, {3, 2}); }
Tensor hessian_of_scalar_mix() { return stored({10, 4, 4, 0}, {2, 2}); }

struct Line {
  Variable slope{full({}, 2.0)};
  Variable offset{full({}, 3.0)};
  WEFT_FIELDS(slope, offset)
};

Tensor heights(const Line& line) { return line.slope * floats({1, 10}) + line.offset; }

WEFT_SUITE_ON_EACH_DEVICE(Transforms);

TEST_P(Transforms, JvpGivesTheValueAndTheSlopeAlongADirection) {
  const auto [value, slope] = jvp(mix, point(), floats({1, 10}));
  EXPECT_TRUE(holds(value, {10, 4, 15}));
  EXPECT_TRUE(holds(slope, {25, 4, 30}));
}

TEST_P(Transforms, JvpFollowsTreesAndGivesZerosForAConstantResult) {
  const auto function = [](const Tensors& x) { return std::tuple(x[0] * x[1], ones({2})); };
  const auto [product, constant] =
      jvp(function, Tensors{floats({2}), floats({5})}, Tensors{floats({1}), floats({10})}).second;
  EXPECT_TRUE(holds(product, {25}));
  EXPECT_TRUE(holds(constant, {0, 0}));
}

TEST_P(Transforms, BothJacobiansPutTheResultsAxesFirst) {
  EXPECT_TRUE(matches(jacrev(mix)(point()), jacobian_of_mix()));
  EXPECT_TRUE(matches(jacfwd(mix)(point()), jacobian_of_mix()));
  const auto column_sums = [](X x) { return sum(x, 0); };
  const Tensor want = broadcast_to(unsqueeze(eye(3), 1), {3, 2, 3});
  EXPECT_TRUE(matches(jacrev(column_sums)(ones({2, 3})), want));
  EXPECT_TRUE(matches(jacfwd(column_sums)(ones({2, 3})), want));
}

TEST_P(Transforms, AJacobianOfAnEmptyTensorIsEmpty) {
  const auto total = [](X x) { return sum(x) * ones({2}); };
  EXPECT_TRUE(holds(jacrev(total)(zeros({0})), {2, 0}, {}));
  EXPECT_TRUE(holds(jacfwd(total)(zeros({0})), {2, 0}, {}));
}

TEST_P(Transforms, ForwardAndReverseNestInAnyOrder) {
  for (const Tensor& found :
       {hessian(scalar_mix)(point()), jacfwd(jacfwd(scalar_mix))(point()),
        jacfwd(jacrev(scalar_mix))(point()), jacrev(jacfwd(scalar_mix))(point())}) {
    EXPECT_TRUE(matches(found, hessian_of_scalar_mix()));
  }
  EXPECT_TRUE(holds(jvp(grad(scalar_mix), point(), floats({1, 0})).second, {10, 4}));
  EXPECT_TRUE(holds(jacfwd(hessian(scalar_mix))(point()), {2, 2, 2}, {0, 2, 2, 0, 2, 0, 0, 0}));
}

TEST_P(Transforms, AFusedOperationHasSecondDerivatives) {
  const auto loss = [](X x) { return cross_entropy(unsqueeze(x, 0), tensor({0})); };
  EXPECT_TRUE(holds(hessian(loss)(zeros({2})), {2, 2}, {0.25, -0.25, -0.25, 0.25}, kFewRoundings));
}

TEST_P(Transforms, PassThroughCompiledFunctionsAndCanBeCompiled) {
  EXPECT_TRUE(holds(jvp(compile(mix), point(), floats({1, 0})).second, {5, 4, 0}));
  EXPECT_TRUE(matches(jacfwd(compile(mix))(point()), jacobian_of_mix()));
  EXPECT_TRUE(matches(compile(jacfwd(mix))(point()), jacobian_of_mix()));
  const auto with_signature = compile(scalar_mix, {{DType::f32, {2}}});
  EXPECT_TRUE(matches(hessian(with_signature)(point()), hessian_of_scalar_mix()));
  EXPECT_TRUE(matches(compile(hessian(scalar_mix))(point()), hessian_of_scalar_mix()));
}

TEST_P(Transforms, WorkOnAVariable) {
  const Variable v(point());
  EXPECT_TRUE(holds(vjp(mix, v).second(floats({1, 0, 10}))[v], {5, 32}));
  EXPECT_TRUE(holds(jvp(mix, v, floats({1, 0})).second, {5, 4, 0}));
  EXPECT_TRUE(matches(jacrev(mix)(v)[v], jacobian_of_mix()));
  EXPECT_TRUE(matches(jacfwd(mix)(v)[v], jacobian_of_mix()));
  EXPECT_TRUE(matches(hessian(scalar_mix)(v).at(0)[v], hessian_of_scalar_mix()));
}

TEST_P(Transforms, WorkOnAModule) {
  const Line line;
  const Gradients pulled = vjp(heights, line).second(floats({1, 1}));
  EXPECT_TRUE(holds(jvp(heights, line, pulled).second, {13, 112})) << "along (11, 2)";
  for (const Gradients& jacobian : {jacrev(heights)(line), jacfwd(heights)(line)}) {
    EXPECT_TRUE(holds(jacobian["slope"], {1, 10}));
    EXPECT_TRUE(holds(jacobian["offset"], {1, 1}));
  }
  const auto rows = hessian([](const Line& l) { return sum(square(heights(l))); })(line);
  ASSERT_EQ(rows.size(), 2U);
  EXPECT_TRUE(holds_scalar(rows[0]["slope"], 202));
  EXPECT_TRUE(holds_scalar(rows[0]["offset"], 22));
  EXPECT_TRUE(holds_scalar(rows[1]["offset"], 4));
}

TEST_P(Transforms, ReachAModuleThatACompiledFunctionCaptures) {
  const Line line;
  const auto compiled = compile([&] { return heights(line); });
  EXPECT_TRUE(holds(compiled(), {5, 23}));
  EXPECT_TRUE(holds(jacfwd([&](const Line&) { return compiled(); })(line)["slope"], {1, 10}));
}

TEST_P(Transforms, StopGradientCutsForwardDerivativesToo) {
  const auto half_cut = [](X x) { return x * stop_gradient(x); };
  EXPECT_TRUE(holds(jvp(half_cut, floats({3}), floats({1})).second, {3}));
}

/// Rounds down, but claims the derivative of x^2.
Tensor pretend_square(X x) {
  return custom_vjp([](X y) { return floor(y); },
                    [](X y, X, X gradient) { return 2 * y * gradient; })(x);
}

WEFT_SUITE_ON_EACH_DEVICE(CustomRules);

TEST_P(CustomRules, ReplaceTheDerivativeInEveryTransform) {
  const Tensor x = full({}, 1.5);
  EXPECT_TRUE(holds_scalar(pretend_square(x), 1));
  EXPECT_TRUE(holds_scalar(grad(pretend_square)(x), 3));
  EXPECT_TRUE(holds_scalar(jacfwd(pretend_square)(x), 3));
  EXPECT_TRUE(holds_scalar(hessian(pretend_square)(x), 2));
}

TEST_P(CustomRules, SurviveCompilingAndScanning) {
  const Tensor x = floats({1.5, 2.5});
  const Graph graph = trace(pretend_square, {{DType::f32, {"n"}}});
  EXPECT_TRUE(holds(grad([&](X y) { return sum(graph.optimized()({y})[0]); })(x), {3, 5}));
  const auto body = [](X carry, X row) { return std::pair(carry + pretend_square(row), row); };
  EXPECT_TRUE(holds(compile(grad([&](X y) { return scan(body, zeros({}), y); }))(x), {3, 5}));
}

TEST_P(CustomRules, SeeTheInputsTheResultAndItsGradient) {
  const auto add = custom_vjp([](X a, X b) { return a + b; },
                              [](X a, X b, X result, X gradient) {
                                return std::tuple((a - b) * gradient, result * gradient);
                              });
  const Variable a(floats({5}));
  const Variable b(floats({2}));
  const auto loss = [&](const auto&) { return sum(add(a, b) * 10); };
  EXPECT_TRUE(holds(grad(loss)(a)[a], {30}));
  EXPECT_TRUE(holds(grad(loss)(b)[b], {70}));
}

TEST(TransformErrors, ATangentOrACustomGradientMustHaveItsTensorsType) {
  EXPECT_TRUE(fails([] { jvp(mix, point(), ones({3})); }, {"jvp:", "[2]", "[3]"}));
  const auto misshapen = custom_vjp([](X x) { return sum(x); }, [](X, X, X) { return ones({3}); });
  EXPECT_TRUE(fails([&] { grad(misshapen)(point()); }, {"custom_vjp:", "[2]", "[3]"}));
}

}  // namespace
}  // namespace weft::test
