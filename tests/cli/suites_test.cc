// ONNX's own tests, from Debian's libonnx-testdata, and the shared cases.

#include <gmock/gmock.h>

#include <filesystem>
#include <sstream>

#include "cli/command.h"
#include "support/checks.h"

namespace weft::test {
namespace {

const char* const kOnnxData = "/usr/share/libonnx-testdata/data/";

class OnnxSuites : public testing::TestWithParam<Device> {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(kOnnxData)) GTEST_SKIP() << "libonnx-testdata is not installed";
  }

  /// The names with each verdict.
  static std::map<std::string, std::vector<std::string>> verify(const std::string& folder,
                                                                const char* atol) {
    std::istringstream lines(
        run_weft({"verify", "--device", GetParam().name, "--atol", atol, folder}).text);
    std::map<std::string, std::vector<std::string>> names;
    for (std::string line; std::getline(lines, line);) {
      const std::size_t space = line.find(' ');
      names[line.substr(0, space)].push_back(line.substr(space + 1));
    }
    return names;
  }
};

std::vector<Device> cpu_or_gpus() {
  return chosen_gpus().empty() ? std::vector<Device>{{"cpu"}} : chosen_gpus();
}

INSTANTIATE_TEST_SUITE_P(, OnnxSuites, testing::ValuesIn(cpu_or_gpus()),
                         testing::PrintToStringParamName());

TEST_P(OnnxSuites, NodeTestsPassOrAreUnsupported) {
  auto names = verify(kOnnxData + std::string("node"), "1e-7");
  EXPECT_GE(names["PASS"].size(), 864);
  // The first two are random. The others expect values that later releases of ONNX corrected.
  EXPECT_THAT(names["FAIL"],
              testing::Each(testing::ContainsRegex(
                  "bernoulli|training_dropout|cast.*BFLOAT16|"
                  "resize_downsample_scales.*align_corners|maxunpool.*output_shape")));
}

TEST_P(OnnxSuites, OldPyTorchExportsAllPass) {
  EXPECT_EQ(verify(kOnnxData + std::string("pytorch-converted"), "1e-7")["PASS"].size(), 82);
  EXPECT_EQ(verify(kOnnxData + std::string("pytorch-operator"), "1e-7")["PASS"].size(), 35);
}

TEST_P(OnnxSuites, SharedCasesAllPass) {
  const char* const folder = WEFT_SHARED_DIR "/cases/onnx";
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << "there is no " << folder;
  auto names = verify(folder, "1e-5");
  EXPECT_EQ(names["PASS"].size(), 59) << testing::PrintToString(names["FAIL"]);
}

}  // namespace
}  // namespace weft::test
