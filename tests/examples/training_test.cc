// Runs each training example briefly, and checks what it learnt.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <weft/weft.h>

#include <sstream>

#include "io/files.h"

namespace weft::test {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Not;
using testing::Pointwise;

class TrainingExample : public WithMnistFolder {
 protected:
  /// Runs a program in the scratch folder, and returns its exit status.
  int run(const std::string& program, const std::string& arguments = "") const {
    const std::string command = fmt::format("cd '{}' && '{}/{}' {} >output 2>&1", folder(),
                                            WEFT_EXAMPLES_DIR, program, arguments);
    const int status = std::system(command.c_str());
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  std::string output() const { return content_of(path("output")); }

  /// The numbers that follow a label in the output, to the end of its line.
  std::vector<double> figures(const std::string& label) const {
    const std::string text = output();
    const std::size_t found = text.find(label);
    if (found == std::string::npos) throw Error("no \"" + label + "\" in:\n" + text);
    const std::size_t start = found + label.size();
    std::istringstream line(text.substr(start, text.find('\n', start) - start));
    std::vector<double> numbers;
    for (std::string word; line >> word;) {
      if (double number = 0; std::istringstream(word) >> number) numbers.push_back(number);
    }
    return numbers;
  }

  double figure(const std::string& label) const { return figures(label).at(0); }
};

TEST_F(TrainingExample, RegressionFindsTheRule) {
  ASSERT_EQ(run("regression"), 0) << output();
  const std::vector<double> rule{2, -3, 0.5, 1};
  EXPECT_THAT(figures("linear:"), Pointwise(DoubleNear(0.05), rule));
  EXPECT_THAT(figures("logistic:"), Pointwise(DoubleNear(0.25), rule));
}

TEST_F(TrainingExample, FitImageLearnsItsPattern) {
  ASSERT_EQ(run("fit_image", "150"), 0) << output();
  EXPECT_LT(figure("before:"), 15);
  EXPECT_GT(figure("after:"), 24);
}

TEST_F(TrainingExample, FitImageRedrawsAGivenPicture) {
  const Tensor picture = randint(30, 220, {6, 9, 3}, {.dtype = DType::u8});
  save_png(path("given.png"), picture);
  ASSERT_EQ(run("fit_image", "100 given.png"), 0) << output();
  const Tensor fitted = load_image(path("out/fitted.png"));
  EXPECT_LT(l1_loss(cast(fitted, DType::f32), cast(picture, DType::f32)).item<double>(), 3);
}

TEST_F(TrainingExample, PinnSolvesItsEquation) {
  ASSERT_EQ(run("pinn"), 0) << output();
  EXPECT_GT(figure("at first:"), 0.5);
  EXPECT_LT(figure("after L-BFGS:"), 2e-3);
  EXPECT_LT(figure("after L-BFGS:"), figure("after Adam:") / 10);
}

TEST_F(TrainingExample, GanFindsTheClusters) {
  ASSERT_EQ(run("gan", "2500"), 0) << output();
  EXPECT_LT(figure("before:"), 5);
  EXPECT_GT(figure("after:"), 50);
  EXPECT_GE(figures("after:").at(1), 6);
}

TEST_F(TrainingExample, ResnetLearnsAndResumes) {
  write_set(12, 6);
  ASSERT_EQ(run("resnet", "30 ."), 0) << output();
  EXPECT_EQ(figure("epoch 30/30"), 100);

  ASSERT_EQ(run("resnet", "31 ."), 0) << output();
  EXPECT_THAT(output(), Not(HasSubstr("epoch 30/31")));
  EXPECT_EQ(figure("epoch 31/31"), 100);
  const TensorMap weights = load_tensors(path("out/resnet.safetensors"));
  EXPECT_EQ(weights.at("stage1.widen.1.num_batches_tracked").item<int>(), 31);
}

TEST_F(TrainingExample, CharTransformerLearnsASentence) {
  const std::string sentence = "the quick brown fox jumps over the lazy dog. ";
  std::string text;
  while (text.size() < 2000) text += sentence;
  write("text", text);
  ASSERT_EQ(run("char_transformer", "text 40"), 0) << output();
  EXPECT_GT(figure("before:"), 4);
  EXPECT_LT(figure("after:"), 0.5);
  EXPECT_THAT(output(), HasSubstr(sentence));
}

TEST_F(TrainingExample, SelfPlayBeatsARandomPlayer) {
  ASSERT_EQ(run("self_play", "15"), 0) << output();
  constexpr int kLosses = 2;
  EXPECT_GT(figures("before:").at(kLosses), 200);
  EXPECT_LT(figures("after:").at(kLosses), 80);
}

TEST_F(TrainingExample, NamesABadArgument) {
  EXPECT_EQ(run("gan", "12x"), 1);
  EXPECT_THAT(output(), HasSubstr("\"12x\" is not a positive whole number"));
  EXPECT_EQ(run("char_transformer", "missing.txt"), 1);
  EXPECT_THAT(output(), HasSubstr("cannot read missing.txt"));
}

#if WEFT_HAS_ONNX
TEST_F(TrainingExample, FinetuneOnnxLearnsNewClasses) {
  ASSERT_EQ(run("finetune_onnx"), 0) << output();
  EXPECT_LT(figure("before:"), 50);
  EXPECT_GT(figure("after:"), 90);
}

TEST_F(TrainingExample, FinetuneOnnxTakesAModelAndAFolder) {
  const auto flat = [](const Tensor& x) { return flatten(x, 1); };
  save_onnx(path("given.onnx"), nn::Sequential(flat, nn::Linear(3 * 4 * 4, 16)),
            {{DType::f32, {"batch", 3, 4, 4}}});
  const Tensor colours = eye(3);
  for (int label = 0; label < 3; ++label) {
    std::filesystem::create_directories(path(fmt::format("pictures/{}", label)));
    for (int i = 0; i < 10; ++i) {
      const Tensor picture = broadcast_to(colours[label] * (255 - i), {4, 4, 3});
      save_png(path(fmt::format("pictures/{}/{}.png", label, i)), cast(picture, DType::u8));
    }
  }

  ASSERT_EQ(run("finetune_onnx", "given.onnx pictures"), 0) << output();
  const OnnxModel tuned = load_onnx(path("out/tuned.onnx"));
  for (int label = 0; label < 3; ++label) {
    const Tensor picture = broadcast_left(unsqueeze(colours[label], 0), {1, 3, 4, 4});
    EXPECT_EQ(argmax(tuned(picture)).item<int>(), label);
  }
}
#endif

}  // namespace
}  // namespace weft::test
