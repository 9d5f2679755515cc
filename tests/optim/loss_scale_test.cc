#include <weft/weft.h>

#include <functional>

#include "io/files.h"
#include "support/checks.h"

namespace weft::test {
namespace {

/// Each weight's gradient is the factor, which reaches it through a product.
struct Layer {
  Variable weight{zeros({8, 8})};
  WEFT_FIELDS(weight)

  Tensor loss(const Tensor& factor) const { return sum(matmul(ones({8, 8}), weight)) * factor / 8; }
  double first() const { return weight[0][0].item<double>(); }
};

class LossScaling : public InScratchFolder {
 protected:
  LossScaling() { set_precision(Precision::f16); }
  ~LossScaling() override { set_precision(Precision::f32); }

  const Tensor tiny = full({}, 0x1p-30), huge = full({}, 64.0);
  Layer layer;
};

TEST_F(LossScaling, TrainsOnGradientsThatUnderflowByEveryRoute) {
  optim::Sgd sgd(layer, {.lr = 0x1p30}, {.max_grad_norm = 1e-5});
  optim::Accumulator accumulator(layer);
  EXPECT_EQ(
      amax(grad([&](const Layer& x) { return x.loss(tiny); })(layer)["weight"]).item<double>(), 0);
  const std::vector<std::function<void(Tensor)>> routes{
      [&](const Tensor& factor) { sgd.minimize([&] { return layer.loss(factor); }); },
      [&](const Tensor& factor) {
        accumulator.add([&] { return layer.loss(factor); });
        sgd.update(accumulator.take());
      },
      [&](const Tensor& factor) {
        Gradients all = sgd.unscale(
            grad([&](const Layer& x) { return sgd.scale_loss(x.loss(factor)); })(layer));
        optim::clip_grad_value(all, 1);
        sgd.update(all);
      }};
  double steps = 0;
  for (const auto& plain : routes) {
    for (const auto& step : {plain, std::function<void(Tensor)>(compile(plain))}) {
      step(huge * 1024);
      step(tiny);
      EXPECT_EQ(layer.first(), -++steps);
    }
  }
  EXPECT_EQ(sgd.loss_scale(), 0x1p12);
}

TEST_F(LossScaling, AnOverflowChangesOnlyTheScaleWhichLaterGrowsBack) {
  optim::AdamW adamw(layer);
  const auto step = compile(
      [&](const Tensor& factor) { return adamw.minimize([&] { return layer.loss(factor); }); });
  const auto all_but_the_scale = [&] {
    std::vector<NamedVariable> all = named_variables(std::tie(layer, adamw));
    const auto is_scale = [](const NamedVariable& x) { return x.name.ends_with("loss_scale"); };
    Tensors values;
    for (const NamedVariable& each : all) {
      if (!is_scale(each)) values.push_back(each.variable);
    }
    return values;
  };
  set_precision(Precision::f32);
  step(huge);
  set_precision(Precision::f16);
  const Tensors before = all_but_the_scale();
  const Tensor loss = layer.loss(huge);
  EXPECT_TRUE(matches(step(huge), loss, 1e-3));
  EXPECT_TRUE(same_bits(all_but_the_scale(), before));
  for (int i = 0; i < 1999; ++i) step(tiny);
  EXPECT_EQ(adamw.loss_scale(), 0x1p15);
  step(tiny);
  EXPECT_EQ(adamw.loss_scale(), 0x1p16);
}

TEST_F(LossScaling, CheckpointsHoldTheScaleOnlyOnceItIsUsed) {
  optim::Sgd sgd(layer);
  for (const Precision precision : {Precision::bf16, Precision::f16}) {
    set_precision(precision);
    sgd.minimize([&] { return layer.loss(huge); });
    const std::string file = path(precision == Precision::f16 ? "scaled" : "plain");
    save_checkpoint(file, layer, sgd);
    EXPECT_EQ(load_tensors(file).contains("1.weft.loss_scale"), precision == Precision::f16);
  }
  load_checkpoint(path("plain"), layer, sgd);
  EXPECT_EQ(sgd.loss_scale(), 0x1p16);
  load_checkpoint(path("scaled"), layer, sgd);
  EXPECT_EQ(sgd.loss_scale(), 0x1p15);
}

}  // namespace
}  // namespace weft::test
