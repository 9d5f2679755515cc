#include <gmock/gmock.h>

#include "io/files.h"
#include "onnx/export.h"
#include "onnx/models.h"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Quantize : public InScratchFolder {
 protected:
  QuantizeOnnxReport quantize(const proto::Model& model, const Tensor& x,
                              const QuantizeOnnxOptions& options = {}) const {
    return quantize_onnx(write("in.onnx", serialize(model)), path("out.onnx"), {{{"x", x}}},
                         options);
  }
  OnnxModel result() const { return load_onnx(path("out.onnx")); }
};

/// Its Softmax works along the last axis in any opset only if that is -1.
proto::Model one_layer(std::int64_t opset, std::int64_t softmax_axis = -1) {
  return {from_x_to_y({{"MatMul", {"x", "w"}, {"p"}},
                       {"Unsqueeze", {"p"}, {"q"}, {{"axes", Ints{1}}}},
                       {"Softmax", {"q"}, {"y"}, {{"axis", integer(softmax_axis)}}}},
                      {{"w", normal({4, 3})}}),
          {{"", opset}}};
}

proto::Model identity_layer() {
  return {from_x_to_y({{"Gemm", {"x", "w"}, {"y"}}}, {{"w", eye(2)}}), {{"", 18}}};
}

TEST_F(Quantize, RewritesProductsFoldsNormsAndReportsTheTrueError) {
  const Tensor per_filter = reshape(floats({1, 30, 0, 0.1}), {4, 1, 1, 1});
  proto::Model model{
      from_x_to_y({{"Conv", {"x", "filters"}, {"c"}, {{"pads", Ints{1, 1, 1, 1}}}},
                   {"BatchNormalization", {"c", "gain", "shift", "shift", "gain"}, {"n"}},
                   {"Conv", {"n", "thin"}, {"d"}, {{"group", integer(4)}}},
                   {"Flatten", {"d"}, {"f"}},
                   {"Gemm", {"f", "w"}, {"g"}, {{"transB", integer(1)}}},
                   {"Transpose", {"w"}, {"wt"}},
                   {"MatMul", {"f", "wt"}, {"m"}},
                   {"Add", {"g", "m"}, {"y"}}},
                  {{"filters", normal({4, 2, 3, 3}) * per_filter},
                   {"gain", uniform({4}) + 1},
                   {"shift", normal({4})},
                   {"thin", 1 / (per_filter + 0.1)},
                   {"w", normal({50, 36})}}),
      {{"", 18}}};
  model.graph.inputs[0].shape = {"batch", 2, 3, 3};
  model.metadata["classes"] = "many";
  const Tensor x = normal({21, 2, 3, 3});
  const QuantizeOnnxReport report = quantize(model, x);

  const std::map<std::string, int> counts{
      {"Add", 1},  {"Conv", 2},   {"DequantizeLinear", 5}, {"Flatten", 1},
      {"Gemm", 1}, {"MatMul", 1}, {"QuantizeLinear", 2}};
  EXPECT_EQ(result().operator_counts(), counts);
  EXPECT_EQ(result().metadata(), model.metadata);
  EXPECT_EQ(result().inputs()[0].shape, model.graph.inputs[0].shape);
  EXPECT_THAT(report.left_out.at("the convolution is grouped"), ElementsAre("d"));
  EXPECT_EQ(report.bytes_after, content_of(path("out.onnx")).size());
  EXPECT_LT(report.bytes_after, report.bytes_before);
  const Tensor want = load_onnx(path("in.onnx"))(x), got = result()(x);
  EXPECT_LT(report.outputs[0].relative_error, 0.03);
  EXPECT_NEAR(report.outputs[0].relative_error, (norm(got - want) / norm(want)).item<double>(),
              1e-3);
  EXPECT_NEAR(report.outputs[0].argmax_agreement.value_or(-1),
              mean(argmax(got, 1) == argmax(want, 1)).item<double>(), 1e-6);

  EXPECT_EQ(quantize(model, x, {{"*Mul", "c"}}).quantized.at(0).name, "g");
  EXPECT_TRUE(fails([&] { quantize(model, x, {{"fc*"}}); }, {"no Conv", "fc*"}));
  EXPECT_TRUE(fails([&] { quantize(model, x, {{"*"}}); }, {"no Conv", "for 4"}));
  EXPECT_TRUE(fails([&] { quantize(model, x / 0); }, {"infinite or NaN"}));
  EXPECT_TRUE(fails([&] { quantize(model, x[0]); }, {"must be f32[batch, 2, 3, 3]"}));
  EXPECT_TRUE(fails([&] { quantize(model, narrow(x, 0, 0, 0)); }, {"no calibration samples"}));
}

TEST_F(Quantize, ClipsARareOutlierOnlyWhereThatLessensTheError) {
  const Tensor x = concat({uniform({400'000, 2}), full({1, 2}, 100)});
  const auto error = [&](bool min_max) {
    return quantize(identity_layer(), x, {.min_max = min_max}).outputs[0].relative_error;
  };
  EXPECT_LT(error(false), 0.9 * error(true));
}

TEST_F(Quantize, CancelsTheMeanErrorAndSplitsAFixedBatch) {
  proto::Model model = identity_layer();
  model.graph.inputs[0].shape = {2, 2};
  // The second column would round to 0.
  const Tensor pair = reshape(floats({100, 0.1, 100, 0.1}), {2, 2});
  EXPECT_LT(quantize(model, tile(pair, {10, 1})).outputs[0].largest_error, 1e-4);
  EXPECT_LT(quantize(model, broadcast_to(pair, {9, 2, 2})).outputs[0].largest_error, 1e-4);
  EXPECT_TRUE(fails([&] { quantize(model, ones({5, 2})); }, {"is f32[5, 2]"}));
}

TEST_F(Quantize, RaisesTheOpsetOnlyWhereNoMeaningChanges) {
  const Tensor x = normal({20, 4});
  for (const auto& [model, note] :
       {std::pair(one_layer(9), "raised"), std::pair(one_layer(11, 1), "kept opset 11")}) {
    const QuantizeOnnxReport report = quantize(model, x);
    EXPECT_THAT(report.opset_note, HasSubstr(note));
    EXPECT_LT(report.outputs[0].relative_error, 0.03);
  }
  EXPECT_TRUE(fails([&] { quantize(one_layer(9, 1), x); }, {"opset 9", "Softmax"}));
}

TEST_F(Quantize, KeepsFunctionsAndExternalDataAndSparesTheOriginal) {
  proto::Model model{from_x_to_y({{"MatMul", {"x", "w"}, {"p"}}, {"Flip", {"p"}, {"y"}, {}, "own"}},
                                 {{"w", normal({40, 40})}}),
                     {{"", 18}, {"own", 1}}};
  model.functions["own.Flip"] = {
      {{{"a"}}, {{"b"}}, {{"Neg", {"a"}, {"b"}}}},
      {},
      {{"", 18}},
      {{proto::FunctionField::name, "Flip"}, {proto::FunctionField::domain, "own"}}};
  onnx::write_model("test", path("in.onnx"), model, true);
  const auto save_as = [&](const char* name) {
    return quantize_onnx(path("in.onnx"), path(name), {{{"x", normal({30, 40})}}});
  };
  EXPECT_LT(save_as("out.onnx").outputs[0].relative_error, 0.03);
  EXPECT_FALSE(content_of(path("out.onnx.data")).empty());
  for (const char* name : {"./in.onnx", "in.onnx.data"})
    EXPECT_TRUE(fails([&] { save_as(name); }, {"would overwrite"}));
}

}  // namespace
}  // namespace weft::test
