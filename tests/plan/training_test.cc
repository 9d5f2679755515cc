// Training steps take the fast paths, and those keep the promises of the plain ones.

#include <gmock/gmock.h>
#include <weft/weft.h>

#include <cmath>

#include "support/checks.h"
#include "support/inputs.h"

namespace weft::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using X = const Tensor&;

class TrainingPlans : public testing::Test {
 protected:
  static std::string plan_of_gradient(const std::function<Tensor(X)>& function,
                                      const Shape& shape) {
    const auto loss = [&](X x) { return sum(exp(function(x))); };
    return trace([&](X x) { return grad(loss)(x); }, {{DType::f32, shape}}).plan().text;
  }

  static Tensor weight_gradient(X images, X cotangent) {
    const auto layer = [&](X weight) { return conv2d(images, weight, {}, {.padding = 1}); };
    return vjp(layer, zeros({cotangent.size(1), images.size(1), 3, 3})).second(cotangent);
  }

  ScopedDevice device{{"cpu"}};
};

TEST_F(TrainingPlans, BothGradientsOfAConvolutionTakeWinograd) {
  const std::string plan = plan_of_gradient(
      [](X x) { return conv2d(x, slice(slice(x, 2, 0, 3), 3, 0, 3), {}, {.padding = 1}); },
      {32, 32, 8, 8});
  EXPECT_THAT(plan, HasSubstr("conv_weight_grad winograd4"));
  EXPECT_THAT(plan, Not(HasSubstr("conv_input_grad")));
}

TEST_F(TrainingPlans, AnInfinityReachesOnlyTheTapsThatMeetIt) {
  const Sizes shape{32, 16, 8, 8};
  std::vector<float> pixels = noise(shape).to_vector<float>();
  pixels[0] = INFINITY;
  const Tensor images = tensor(pixels, shape), cotangent = noise(shape, 1);
  const Tensor got = weight_gradient(images, cotangent);
  eval(got);
  EXPECT_EQ(sum(isinf(got)).item<int>(), 4 * 16);
  const ScopedDevice reference(reference_device());
  EXPECT_TRUE(matches(got, weight_gradient(images, cotangent), 1e-3));
}

TEST_F(TrainingPlans, ThreadsChangeNoBitsOfAWeightGradient) {
  const Tensor images = noise({50, 70, 8, 8}), cotangent = noise({50, 24, 8, 8}, 1);
  const auto on = [&](int threads) {
    const ScopedThreads scope(threads);
    Tensor gradient = weight_gradient(images, cotangent);
    eval(gradient);
    return gradient;
  };
  EXPECT_TRUE(same_bits(on(3), on(1)));
}

TEST_F(TrainingPlans, ATransformersGradientsAreSingleKernels) {
  const std::string plan = plan_of_gradient(
      [](X x) {
        const std::vector<Tensor> parts = chunk(gelu(layer_norm(x, {24})), 3, -1);
        return attention(parts[0], parts[1], parts[2]);
      },
      {2, 16, 24});
  for (const char* kernel : {"attention_grad", "gelu_grad", "layer_norm_grad"})
    EXPECT_THAT(plan, HasSubstr(kernel));
  EXPECT_THAT(plan, Not(HasSubstr("add"))) << "the three gradients are joined, and not summed";
}

TEST_F(TrainingPlans, AnLstmRunsOnceAndKeepsItsGates) {
  const nn::LSTM layer(3, 8);
  const std::string plan =
      plan_of_gradient([&](X x) { return layer(x, nn::train).output; }, {5, 2, 3});
  EXPECT_THAT(plan, HasSubstr("lstm_grad\n"));
  EXPECT_THAT(plan, HasSubstr("lstm\n"));
  EXPECT_EQ(plan.find("lstm\n"), plan.rfind("lstm\n"));
  EXPECT_THAT(plan, HasSubstr("f32[6, 5, 2, 8]"));
}

TEST_F(TrainingPlans, BatchNormStoresNoDeviations) {
  const nn::BatchNorm norm(32);
  const auto normalize = [&](X x) { return norm(x, nn::train); };
  const Shape shape{4, 32, 32, 32};
  const Graph graph =
      trace([&](X x) { return vjp(normalize, x).second(x); }, {{DType::f32, shape}});
  EXPECT_LT(graph.plan().arena_bytes, static_cast<std::size_t>(shape.numel().value()));
}

}  // namespace
}  // namespace weft::test
