#include <gmock/gmock.h>
#include <weft/grad.h>
#include <weft/ops.h>

#include <ostream>

#include "support/checks.h"
#include "support/rewrites.h"
#include "support/spelled_out.h"

namespace weft::test {
namespace {

using testing::Contains;
using testing::Not;
using X = const Tensor&;

Tensor input() { return noise({2, 3, 8, 8}) * 3; }

std::vector<std::string> optimized(const Rewritten& function) {
  const ScopedDevice scope({"cpu"});
  return trace(function, {input().type()}).optimized().operations();
}

struct Form {
  /// The fused operation that it stands for.
  std::string name;
  Rewritten spelled_out;
};

std::ostream& operator<<(std::ostream& out, const Form& form) { return out << form.name; }

class SpelledOut : public testing::TestWithParam<Form> {};

TEST_P(SpelledOut, BecomesOneNode) {
  const std::vector<std::string> operations = optimized(GetParam().spelled_out);
  EXPECT_THAT(operations, Contains(GetParam().name).Times(1));
  EXPECT_THAT(operations,
              Not(Contains(testing::AnyOf("sum", "div", "exp", "erf", "tanh", "matmul"))));
}

TEST_P(SpelledOut, KeepsItsResultAndItsGradient) {
  const Rewritten& function = GetParam().spelled_out;
  EXPECT_TRUE(keeps_its_result(function, input()));
  EXPECT_TRUE(
      keeps_its_result(grad([&](X x) { return sum(function(x) * noise({8}, 1)); }), input()));
}

INSTANTIATE_TEST_SUITE_P(
    , SpelledOut,
    testing::Values(Form{"layer_norm", [](X x) { return spelled::layer_norm(x, 0.1); }},
                    Form{"rms_norm", [](X x) { return spelled::rms_norm(x, 0.1); }},
                    Form{"softmax", [](X x) { return spelled::softmax(x, -1); }},
                    Form{"gelu", spelled::gelu}, Form{"gelu_tanh", spelled::gelu_tanh},
                    Form{"attention",
                         [](X x) { return spelled::attention(x, -x, x + 1, x[0][0]); }}),
    testing::PrintToStringParamName());

void expect_to_be_computed_as_written(const std::string& resembled, const Rewritten& function) {
  EXPECT_THAT(optimized(function), Not(Contains(resembled)));
  EXPECT_TRUE(keeps_its_result(function, input()));
}

TEST(Lookalikes, ANormWhoseMeansRunOverDifferentAxesIsNoLayerNorm) {
  expect_to_be_computed_as_written("layer_norm", [](X x) {
    const Tensor centred = x - mean(x, -2, {.keepdims = true});
    return centred / sqrt(mean(square(centred), -1, {.keepdims = true}) + 0.1);
  });
}

TEST(Lookalikes, ASumThatBroadcastsAlongAnotherAxisIsNoSoftmax) {
  expect_to_be_computed_as_written("softmax", [](X x) {
    const Tensor powers = exp(x - amax(x, -1, {.keepdims = true}));
    return powers / unsqueeze(sum(powers, -1), -2);
  });
}

TEST(Lookalikes, OtherConstantsMakeNoGelu) {
  expect_to_be_computed_as_written("gelu", [](X x) { return 0.5 * x * (1 + erf(x / 1.4)); });
}

TEST(Lookalikes, ASoftmaxOverTheQueriesIsNoAttention) {
  expect_to_be_computed_as_written(
      "attention", [](X x) { return matmul(softmax(matmul(x, transpose(x)) * 0.25, -2), x); });
}

TEST(Recognition, KeepsAnInnerValueThatIsUsedElsewhere) {
  const auto with_mean = [](X x) {
    return spelled::layer_norm(x, 0.1) + mean(x, -1, {.keepdims = true});
  };
  EXPECT_TRUE(keeps_its_result(with_mean, input()));
}

TEST(Recognition, KeepsTheNanOfAFullyMaskedRow) {
  const auto attend = compile([](X x, X mask) { return spelled::attention(x, x, x, mask); });
  for (const Device& device : all_devices()) {
    const ScopedDevice scope(device);
    const Tensor y = attend(ones({1, 1, 2, 1}), stored({0, -kInf, -kInf, -kInf}, {2, 2}));
    EXPECT_TRUE(holds(flatten(y), {1, kNan})) << device;
  }
}

}  // namespace
}  // namespace weft::test
