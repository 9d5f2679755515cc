#include <weft/weft.h>

#include <cmath>
#include <numbers>

#include "support/checks.h"

namespace weft::test {
namespace {

namespace init = nn::init;

/// The fan in is 200, and the fan out 400.
class Initializers : public testing::Test {
 protected:
  Initializers() { manual_seed(0); }

  /// With 20,000 draws, each margin is about four standard errors.
  void expect_moments(double centre, double spread) const {
    EXPECT_TRUE(holds_scalar(mean(weight), centre, 0.03 * spread));
    EXPECT_TRUE(holds_scalar(stddev(weight), spread, 0.02 * spread));
  }
  double spreads_to_farthest() const {
    return (amax(abs(weight - mean(weight))) / stddev(weight)).item<double>();
  }
  void expect_uniform(double centre, double spread) const {
    expect_moments(centre, spread);
    EXPECT_NEAR(spreads_to_farthest(), std::numbers::sqrt3, 0.05);
  }
  void expect_normal(double centre, double spread) const {
    expect_moments(centre, spread);
    EXPECT_GT(spreads_to_farthest(), 3);
  }

  Variable weight{zeros({100, 50, 2, 2})};
};

TEST_F(Initializers, ConstantUniformAndNormal) {
  init::constant(weight, 0.25);
  EXPECT_TRUE(matches(weight, full(weight.shape(), 0.25)));
  init::uniform(weight, 2, 8);
  expect_uniform(5, std::numbers::sqrt3);
  init::normal(weight, -1, 3);
  expect_normal(-1, 3);
}

TEST_F(Initializers, TruncNormalDrawsAgainAndDoesNotClamp) {
  // The upper half of a normal distribution.
  init::trunc_normal(weight, 1, 2, 1, 100);
  expect_moments(1 + (2 * std::sqrt(2 / std::numbers::pi)),
                 2 * std::sqrt(1 - (2 / std::numbers::pi)));
  init::trunc_normal(weight);
  EXPECT_LE(amax(abs(weight)).item<double>(), 2);
  EXPECT_GT(amax(abs(weight)).item<double>(), 1.99);
}

TEST_F(Initializers, XavierGoesByTheMeanOfTheFans) {
  init::xavier_uniform(weight, 2);
  expect_uniform(0, 2 / std::sqrt(300));
  init::xavier_normal(weight);
  expect_normal(0, 1 / std::sqrt(300));
}

TEST_F(Initializers, KaimingGoesByOneFan) {
  init::kaiming_uniform(weight);
  expect_uniform(0, std::sqrt(2.0 / 200));
  init::kaiming_normal(weight, 3, init::Fan::out);
  expect_normal(0, 3 / std::sqrt(400));
}

TEST_F(Initializers, OrthogonalInRowsOrColumnsWhicheverAreFewer) {
  init::orthogonal(weight, 2);
  const Tensor rows = flatten(weight, 1);
  EXPECT_TRUE(matches(matmul(rows, transpose(rows)), eye(100) * 4, 4 * kFewRoundings));
  Variable tall(zeros({9, 4}, DType::f64));
  init::orthogonal(tall);
  EXPECT_TRUE(matches(matmul(transpose(tall), tall), eye(4, 4, DType::f64), 1e-14));
}

TEST_F(Initializers, KeepTheTypeAndTheDevice) {
  for (const Shape& shape : {Shape{3, 2}, Shape{0, 2}, Shape{3, 0}}) {
    Variable half(zeros(shape, DType::bf16).to("reference"));
    init::kaiming_normal(half);
    init::trunc_normal(half);
    init::orthogonal(half);
    EXPECT_EQ(half.type(), (TensorType{DType::bf16, shape}));
    EXPECT_EQ(half.value().device(), "reference");
  }
}

TEST_F(Initializers, RefuseBadInput) {
  Variable bias(zeros({3})), counter(zeros({2, 2}, DType::i64));
  EXPECT_TRUE(fails([&] { init::xavier_uniform(bias); }, {"xavier_uniform", "[3]", "two axes"}));
  EXPECT_TRUE(fails([&] { init::orthogonal(bias); }, {"orthogonal", "[3]"}));
  EXPECT_TRUE(fails([&] { init::normal(counter); }, {"i64", "not floating"}));
  EXPECT_TRUE(fails([&] { init::trunc_normal(bias, 0, 1, 5, 6); }, {"trunc_normal", "5 to 6"}));
}

}  // namespace
}  // namespace weft::test
