#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <weft/io.h>

#include "io/files.h"

namespace weft::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class LenetProgram : public WithMnistFolder {
 protected:
  /// Returns the exit status.
  int run(int epochs) const {
    const std::string command =
        fmt::format("'{0}' --epochs {1} --data '{2}' --out '{2}/out' >'{2}/output' 2>'{2}/errors'",
                    WEFT_EXAMPLES_DIR "/lenet", epochs, folder());
    const int status = std::system(command.c_str());
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  std::string output() const { return content_of(path("output")); }
  std::string errors() const { return content_of(path("errors")); }
};

TEST_F(LenetProgram, LearnsAndWritesItsWeightsAndPicture) {
  write_set(1030, 12);
  ASSERT_EQ(run(4), 0) << errors();
  EXPECT_THAT(output(),
              ContainsRegex("epoch +4/4 +loss [0-9.]+ +test accuracy 100.00 % +[0-9]+ images/s"));
  EXPECT_THAT(output(), Not(HasSubstr("\r"))) << "the progress bar is for terminals";
  EXPECT_EQ(load_tensors(path("out/lenet.safetensors")).at("conv2.weight").shape(),
            (Shape{16, 6, 5, 5}));
  EXPECT_THAT(content_of(path("out/predictions.png")), StartsWith("\x89PNG"));
}

TEST_F(LenetProgram, ReadsGzippedFiles) {
  write_set(10, 3, ".gz");
  EXPECT_EQ(run(1), 0) << errors();
  EXPECT_THAT(output(), HasSubstr("test accuracy"));
}

TEST_F(LenetProgram, NamesAMissingFile) {
  EXPECT_EQ(run(1), 1);
  EXPECT_THAT(errors(), HasSubstr(path("train-images-idx3-ubyte")));
}

TEST_F(LenetProgram, NamesACutOffFile) {
  write_set(10, 3, ".gz");
  cut_off(path("t10k-images-idx3-ubyte.gz"), 20);
  EXPECT_EQ(run(1), 1);
  EXPECT_THAT(errors(), HasSubstr(path("t10k-images-idx3-ubyte.gz")));
  EXPECT_THAT(errors(), HasSubstr("cut off"));
}

}  // namespace
}  // namespace weft::test
