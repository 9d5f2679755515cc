#include <gtest/gtest.h>
#include <stb/stb_image.h>
#include <weft/weft.h>

#include <memory>

#include "io/files.h"
#include "support/checks.h"

namespace weft::test {
namespace {

using Png = InScratchFolder;

Tensor decode(const std::string& file) {
  int width = 0, height = 0, channels = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load(file.c_str(), &width, &height, &channels, 0), stbi_image_free);
  if (!pixels) throw std::runtime_error("cannot decode " + file);
  return tensor(pixels.get(), {height, width, channels});
}

TEST_F(Png, KeepsThePixelsOfOneToFourChannels) {
  for (int channels = 1; channels <= 4; ++channels) {
    const Tensor image = reshape(arange(15 * channels, DType::u8), {3, 5, channels});
    save_png(path("x.png"), image);
    EXPECT_TRUE(same_bits(decode(path("x.png")), image)) << channels << " channels";
  }
}

TEST_F(Png, TakesAGreyView) {
  save_png(path("x.png"), transpose(reshape(arange(6, DType::u8), {2, 3})));
  EXPECT_TRUE(holds(decode(path("x.png")), {3, 2, 1}, {0, 3, 1, 4, 2, 5}));
}

TEST_F(Png, RefusesWhatIsNotAnImage) {
  for (const Tensor& x : {zeros({2, 2}), zeros({4}, DType::u8), zeros({3, 8, 8}, DType::u8),
                          zeros({0, 2}, DType::u8), zeros({1 << 16, 1 << 16}, DType::u8)}) {
    EXPECT_TRUE(fails([&] { save_png(path("x.png"), x); }, {"x.png", to_string(x.type())}));
  }
  EXPECT_EQ(file_count(), 0);
}

}  // namespace
}  // namespace weft::test
