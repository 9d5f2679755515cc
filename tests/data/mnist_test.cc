#include <gtest/gtest.h>
#include <weft/weft.h>

#include "io/files.h"
#include "support/checks.h"

namespace weft::test {
namespace {

class Mnist : public WithMnistFolder {
 protected:
  testing::AssertionResult is_refused(const std::vector<std::string>& mentions) const {
    return fails([&] { data::load_mnist(folder()); }, mentions);
  }
};

TEST_F(Mnist, GivesScaledImagesAndWideLabels) {
  write_set(4, 2);
  const auto [train, test] = data::load_mnist(folder());
  EXPECT_EQ(train.images.type(), (TensorType{DType::f32, {4, 1, 28, 28}}));
  EXPECT_EQ(test.images.type(), (TensorType{DType::f32, {2, 1, 28, 28}}));
  EXPECT_TRUE(holds_scalar(amax(train.images), 1));
  EXPECT_TRUE(holds_scalar(sum(test.images), 2 * 4 * 28));
  EXPECT_TRUE(matches(train.labels, tensor<std::int64_t>({0, 1, 2, 0})));
  EXPECT_TRUE(matches(test.labels, arange(2)));
}

TEST_F(Mnist, FindsEachFileUnderAnySpelling) {
  // One popular archive has folders under the usual names.
  std::filesystem::create_directory(path("train-images-idx3-ubyte"));
  write("train-images.idx3-ubyte", banded_images(4));
  write("train-labels.idx1-ubyte.gz", band_labels(4));
  write("t10k-images-idx3-ubyte.gz", banded_images(2));
  write("t10k-labels-idx1-ubyte", band_labels(2));
  const data::Mnist mnist = data::load_mnist(folder());
  EXPECT_EQ(mnist.train.images.size(0), 4);
  EXPECT_EQ(mnist.test.labels.size(0), 2);
}

TEST_F(Mnist, NamesAMissingFile) {
  write_set(4, 2);
  std::filesystem::remove(path("t10k-labels-idx1-ubyte"));
  EXPECT_TRUE(is_refused({"load_mnist", path("t10k-labels-idx1-ubyte")}));
}

TEST_F(Mnist, NamesFilesWhoseCountsDiffer) {
  write_set(4, 2);
  const std::string labels = write("train-labels-idx1-ubyte", band_labels(3));
  EXPECT_TRUE(is_refused({path("train-images-idx3-ubyte"), "4 images", labels, "3 labels"}));
}

TEST_F(Mnist, NamesAFileOfTheWrongKind) {
  write_set(4, 2);
  EXPECT_TRUE(is_refused({write("t10k-labels-idx1-ubyte", banded_images(2)), "integer labels"}));
  EXPECT_TRUE(is_refused({write("train-images-idx3-ubyte", band_labels(4)), "28 x 28"}));
}

}  // namespace
}  // namespace weft::test
