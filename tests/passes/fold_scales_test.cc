#include <gmock/gmock.h>
#include <weft/ops.h>

#include <iterator>
#include <sstream>

#include "support/checks.h"
#include "support/rewrites.h"

namespace weft::test {
namespace {

using testing::Contains;
using testing::Each;
using X = const Tensor&;
using Words = std::vector<std::string>;

/// No weight has this size, so it marks the activations.
constexpr int kBatch = 7;

/// A layer with six channels on each side, and a scale and a shift for each channel.
class Folding : public testing::Test {
 protected:
  /// The kinds and arithmetic of the kernels that read or write activations.
  static Words work_on_activations(const Rewritten& function, const Tensor& x) {
    Words words;
    Words heading;
    std::istringstream text(trace(function, {x.type()}).plan().text);
    for (std::string line; std::getline(text, line);) {
      if (!line.starts_with("    ")) {
        std::istringstream parts(line);
        heading.assign(std::istream_iterator<std::string>(parts), {});
      } else if (line.find("f32[" + std::to_string(kBatch) + ", ") != std::string::npos) {
        words.insert(words.end(), heading.begin(), heading.end());
        heading.clear();
      }
    }
    return words;
  }

  /// Besides the layer, at most a bias may remain, and copies that change the layout.
  static void expect_to_fold(const Rewritten& function, const Tensor& x, const std::string& layer) {
    const Words work = work_on_activations(function, x);
    EXPECT_THAT(work, Contains(layer).Times(1));
    EXPECT_THAT(work, Contains("add").Times(testing::Le(1U)));
    EXPECT_THAT(work, Each(testing::AnyOf(layer, "add", "map")));
    EXPECT_TRUE(keeps_its_result(function, x));
  }

  static Tensor per_channel(const Variable& v) { return reshape(v, {6, 1, 1}); }

  Tensor conv(X x, int padding = 0) const {
    return conv2d(x, filters_, bias_, {.padding = padding});
  }

  ScopedDevice device_{{"cpu"}};
  Tensor images_ = noise({kBatch, 6, 5, 5});
  Variable filters_{noise({6, 6, 3, 3}, 1)};
  Variable bias_{noise({6}, 2)};
  Variable scale_{noise({6}, 3) + 2};
  Variable shift_{noise({6}, 4)};
};

TEST_F(Folding, ScalesAndShiftsGoIntoAConvolutionFromBothSides) {
  const auto affine = [&](X x) { return x * per_channel(scale_) + per_channel(shift_); };
  expect_to_fold([&](X x) { return affine(conv(affine(x))); }, images_, "conv");
}

TEST_F(Folding, ScalesAndShiftsGoIntoALinearLayerFromBothSides) {
  const Variable weight(noise({6, 6}));
  const auto affine = [&](X x) { return x * scale_ + shift_; };
  expect_to_fold([&](X x) { return affine(linear(affine(x), weight, bias_)); }, noise({kBatch, 6}),
                 "matmul");
}

TEST_F(Folding, BatchNormGoesIntoTheConvolutionBeforeIt) {
  const auto block = [&](X x) {
    return batch_norm(conv(x, 1), shift_, scale_, nn::eval, {.weight = scale_, .bias = bias_});
  };
  expect_to_fold(block, images_, "conv");
}

TEST_F(Folding, AShiftBeforeAPaddedConvolutionStays) {
  const auto block = [&](X x) { return conv(x + per_channel(shift_), 1); };
  EXPECT_THAT(work_on_activations(block, images_), Contains("add").Times(2));
  EXPECT_TRUE(keeps_its_result(block, images_));
}

TEST_F(Folding, AScaleAlongAnotherAxisStays) {
  const auto block = [&](X x) { return conv(x) * scale_; };
  const Tensor wide = noise({kBatch, 6, 5, 8});
  EXPECT_THAT(work_on_activations(block, wide), Contains("mul"));
  EXPECT_TRUE(keeps_its_result(block, wide));
}

TEST_F(Folding, FoldedWeightsFollowTheirVariables) {
  const auto block = compile([&](X x) { return conv(x) * per_channel(scale_); });
  const Tensor before = block(images_);
  scale_.assign(scale_ * 2);
  EXPECT_TRUE(matches(block(images_), before * 2));
}

}  // namespace
}  // namespace weft::test
