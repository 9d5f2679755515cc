#include "cli/command.h"
#include <gmock/gmock.h>
#include <weft/weft.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "io/files.h"
#include "support/checks.h"

namespace weft::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using X = const Tensor&;

class Command : public InScratchFolder {
 protected:
  void SetUp() override {
    InScratchFolder::SetUp();
    save_onnx(path("model.onnx"), [](X x, X n) { return std::pair(x * n, n + 1); },
              {{DType::f32, {"batch"}}, {DType::u8, {1}}}, {{"x", "n"}, {"scaled", "next"}});
    save_tensor(path("x.npy"), tensor({1.5, 2.0}));
    save_tensor(path("n.npy"), tensor({3}));
  }

  Finished on_model(const char* verb, std::vector<std::string> rest) const {
    rest.insert(rest.begin(), {verb, path("model.onnx")});
    return run_weft(rest);
  }

  void expect_failure(const std::vector<std::string>& rest, const std::string& reason) const {
    const auto [status, text] = on_model("run", rest);
    EXPECT_EQ(status, 1);
    EXPECT_THAT(text, HasSubstr(reason));
  }
};

TEST_F(Command, RunConvertsMatchesAndSummarizes) {
  const auto [status, text] =
      on_model("run", {"--input", path("x.npy"), path("n.npy"), "--threads", "1"});
  EXPECT_EQ(status, 0);
  EXPECT_EQ(text, "scaled: f32[2]\n  [4.5, 6]\nnext: u8[1]\n  [4]\n");
  EXPECT_EQ(on_model("run", {"--input", "n=" + path("n.npy"), "--input", path("x.npy")}).text,
            text);
  save_tensors(path("both.npz"),
               {{"n", tensor({3})}, {"x", tensor({1.5, 2.0})}, {"spare", ones({})}});
  EXPECT_EQ(on_model("run", {"--input", path("both.npz"), "--output", path("out.npz")}).status, 0);
  EXPECT_TRUE(holds(load_tensors(path("out.npz")).at("scaled"), {4.5, 6}));
}

TEST_F(Command, RunNamesWhatIsWrong) {
  save_tensor(path("negative.npy"), tensor<std::int8_t>({-1}));
  expect_failure({"--input", path("x.npy"), path("negative.npy")}, "do not fit the input \"n\"");
  expect_failure({"--input", path("n.npy"), path("n.npy")}, "the input \"x\" is f32");
  expect_failure({"--input", path("x.npy")}, "need --input [NAME=]FILE: n");
  expect_failure({"--input", "z=" + path("x.npy")}, "no input \"z\"; the inputs are x, n");
  expect_failure({"--input", path("x.npy"), path("n.npy"), "--output", path("out.npy")},
                 "there are 2");
  expect_failure({"--input", path("x.npy"), path("n.npy"), "--output", path("model.onnx")},
                 "overwrite");
  expect_failure({"--input", path("x.npy"), path("n.npy"), "--output", path("model.onnx.data")},
                 "must end in");
  EXPECT_THAT(on_model("bench", {"--input", path("x.npy"), "--dim", "batch=9"}).text,
              HasSubstr("an input file has 2"));
  expect_failure({"--device", "abacus"}, "no device \"abacus\"");
}

TEST_F(Command, BenchPrintsOneLineOfJson) {
  const auto [status, text] =
      on_model("bench", {"--dim", "batch=7", "--json", "--profile", "--seconds", "0"});
  EXPECT_EQ(std::ranges::count(text, '\n'), 1);
  const auto figures = nlohmann::json::parse(text);
  for (const char* key : {"median_ms", "p99_ms", "load_ms", "first_run_ms", "peak_bytes"})
    EXPECT_GT(figures.at(key), 0) << key;
  EXPECT_EQ(figures.at("inputs").at("x"), "f32[7]");
  EXPECT_FALSE(figures.at("profile").empty());
  EXPECT_THAT(on_model("bench", {"--dim", "size=7"}).text, HasSubstr("they name \"batch\""));
}

TEST_F(Command, InspectShowsTheModelInEachFormat) {
  EXPECT_THAT(on_model("inspect", {}).text,
              AllOf(HasSubstr("input x: f32[batch]"), HasSubstr("1 Mul"), HasSubstr("mul")));
  EXPECT_EQ(
      nlohmann::json::parse(
          on_model("inspect", {"--format", "json", "--optimized"}).text)["inputs"][0]["shape"][0],
      "batch");
  EXPECT_THAT(on_model("inspect", {"--format", "dot"}).text, testing::StartsWith("digraph"));
}

TEST_F(Command, VerifyFailsAWrongValueAndAFolderWithNoData) {
  const auto verdict = [&] { return run_weft({"verify", path("")}); };
  EXPECT_THAT(verdict().text, AllOf(HasSubstr("FAIL "), testing::EndsWith("0 passed, 1 failed\n")));
  std::filesystem::create_directory(path("test_data_set_0"));
  const auto put = [&](const char* name, X x) {
    save_tensor(path("test_data_set_0/") + name + ".pb", x);
  };
  put("input_0", floats({2}));
  put("input_1", tensor<std::uint8_t>({3}));
  put("output_0", floats({6.001}));
  put("output_1", tensor<std::uint8_t>({4}));
  EXPECT_EQ(verdict().status, 0);
  save_tensors(path("test_data_set_0/input_0.pb"), {{"n", tensor<std::uint8_t>({3})}});
  save_tensors(path("test_data_set_0/input_1.pb"), {{"x", floats({2})}});
  EXPECT_EQ(verdict().status, 0);
  put("output_0", floats({6.01}));
  EXPECT_EQ(verdict().status, 1);
}

TEST_F(Command, VerifyFailsACaseWhoseModelIsMissing) {
  std::filesystem::create_directories(path("cases/lost/test_data_set_0"));
  EXPECT_THAT(run_weft({"verify", path("cases")}).text, HasSubstr("FAIL lost"));
}

TEST_F(Command, QuantizeTakesSetsOfFilesAndReports) {
  const Tensor weight = normal({4, 3});
  save_onnx(path("model.onnx"), [&](X x, X gain) { return matmul(x * gain, weight); },
            {{DType::f32, {"batch", 4}}, {DType::f32, {1}}}, {{"x", "gain"}, {"y"}});
  std::filesystem::create_directory(path("sets"));
  save_tensors(path("sets/a.npz"), {{"x", uniform({20, 4})}, {"gain", ones({1})}});
  save_tensor(path("x.npy"), uniform({3, 4}));
  save_tensor(path("gain.npy"), floats({2}));
  const auto quantize = [&](const char* last, const char* output) {
    return on_model("quantize",
                    {"-i", path("sets"), path("x.npy"), path(last), "-o", path(output)});
  };
  EXPECT_THAT(quantize("gain.npy", "int8.onnx").text,
              AllOf(HasSubstr("quantized 1 nodes"), HasSubstr("output y: largest error 0.0"),
                    HasSubstr("same argmax"), HasSubstr("size: from")));
  // Only the second set reaches this far.
  const Tensor x = load_tensor(path("x.npy"));
  EXPECT_TRUE(matches(load_onnx(path("int8.onnx"))(x, floats({2})), matmul(x * 2, weight), 0.1));
  EXPECT_THAT(quantize("gain.npy", "model.onnx").text, HasSubstr("would overwrite"));
  EXPECT_THAT(quantize("gain.npy", "x.npy").text, HasSubstr("must end in .onnx"));
}

TEST_F(Command, PrecisionReachesTheProducts) {
  const Tensor weight = full({64, 64}, 1e-9);
  save_onnx(path("model.onnx"), [&](X x) { return matmul(x, weight); }, {{DType::f32, {64, 64}}});
  save_tensor(path("x.npy"), ones({64, 64}));
  const auto with = [&](const char* precision) {
    return on_model("run", {"-i", path("x.npy"), "--precision", precision}).text;
  };
  EXPECT_THAT(with("f32"), HasSubstr("mean 6.4e-08"));
  EXPECT_THAT(with("f16"), HasSubstr("mean 0\n"));
  EXPECT_THAT(with("f8"), HasSubstr("bf16,f16,f32"));
}

TEST(CommandHelp, ListsTheCommandsAndDevices) {
  EXPECT_THAT(run_weft({"--help"}).text, AllOf(HasSubstr("run"), HasSubstr("bench"),
                                               HasSubstr("verify"), HasSubstr("inspect")));
  EXPECT_THAT(run_weft({"devices"}).text, testing::StartsWith("cpu"));
  EXPECT_NE(run_weft({}).status, 0);
}

}  // namespace
}  // namespace weft::test
