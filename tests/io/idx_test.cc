#include <gtest/gtest.h>
#include <weft/weft.h>

#include "io/files.h"
#include "support/checks.h"

namespace weft::test {
namespace {

using namespace std::string_literals;

class Idx : public InScratchFolder {
 protected:
  static testing::AssertionResult is_refused(const std::string& file, const std::string& reason) {
    return fails([&] { load_idx(file); }, {"load_idx", file, reason});
  }
};

TEST_F(Idx, ReadsPlainAndGzippedFiles) {
  for (const char* name : {"plain", "packed.gz"}) {
    const Tensor x = load_idx(write(name, idx(kIdxU8, {2, 3}, "\0\1\2\3\4\xff"s)));
    EXPECT_EQ(x.dtype(), DType::u8);
    EXPECT_TRUE(holds(x, {2, 3}, {0, 1, 2, 3, 4, 255})) << name;
  }
}

TEST_F(Idx, ReadsEveryElementTypeAsBigEndian) {
  const auto read = [&](char code, const std::string& element) {
    return load_idx(write("x", idx(code, {1}, element)));
  };
  EXPECT_TRUE(matches(read(0x09, "\xfe"), tensor({std::int8_t{-2}})));
  EXPECT_TRUE(matches(read(0x0B, "\xfe\x00"s), tensor({std::int16_t{-512}})));
  EXPECT_TRUE(matches(read(0x0C, "\1\2\3\4"), tensor({0x01020304})));
  EXPECT_TRUE(matches(read(0x0D, "\x3f\xc0\0\0"s), tensor({1.5F})));
  EXPECT_TRUE(matches(read(0x0E, "\xc0\x04\0\0\0\0\0\0"s), tensor({-2.5})));
}

TEST_F(Idx, ReadsScalarsEmptyAndLargeTensors) {
  EXPECT_TRUE(holds_scalar(load_idx(write("scalar", idx(kIdxU8, {}, "\7"))), 7));
  EXPECT_TRUE(holds(load_idx(write("empty", idx(kIdxU8, {0, 28}, ""))), {0, 28}, {}));
  const Tensor large = load_idx(write("large.gz", banded_images(3000)));
  EXPECT_EQ(sum(large).item<std::int64_t>(), 3000 * 4 * 28 * 255);
}

TEST_F(Idx, NamesAFileThatItCannotOpen) {
  EXPECT_TRUE(is_refused(path("absent"), "No such file"));
  EXPECT_TRUE(is_refused(folder(), "directory"));
}

TEST_F(Idx, NoticesACutAtAnyByte) {
  for (const char* name : {"plain", "packed.gz"}) {
    const std::string file = write(name, idx(kIdxU8, {2, 3}, "abcdef"));
    while (std::filesystem::file_size(file) > 0) {
      cut_off(file, 1);
      EXPECT_TRUE(is_refused(file, "cut off")) << std::filesystem::file_size(file) << " bytes";
    }
  }
}

TEST_F(Idx, NoticesACutInTheChecksumOfALargeStream) {
  const std::string file = write("large.gz", banded_images(100));
  for (int cut = 1; cut <= 10; ++cut) {
    cut_off(file, 1);
    EXPECT_TRUE(is_refused(file, "cut off")) << cut << " bytes short";
  }
}

TEST_F(Idx, NoticesAWrongChecksum) {
  std::string packed = content_of(write("good.gz", idx(kIdxU8, {3}, "abc")));
  packed[packed.size() - 8] ^= 1;
  EXPECT_TRUE(is_refused(write("bad", packed), "corrupt"));
}

TEST_F(Idx, RefusesOtherContent) {
  EXPECT_TRUE(is_refused(write("page", "<html>Not found</html>"), "not an IDX file"));
  EXPECT_TRUE(is_refused(write("type", idx(0x0A, {1}, "a")), "element type 0x0a"));
  EXPECT_TRUE(is_refused(write("long", idx(kIdxU8, {1}, "ab")), "more data"));
}

TEST_F(Idx, DoesNotAllocateWhatTheHeaderClaims) {
  EXPECT_TRUE(is_refused(write("huge", idx(kIdxU8, {1 << 30, 1 << 30}, "a")), "cut off"));
  EXPECT_TRUE(is_refused(write("wraps", idx(kIdxU8, {1 << 30, 1 << 30, 16}, "")), "too large"));
}

}  // namespace
}  // namespace weft::test
