// What differs from one processor to another.

#include <gmock/gmock.h>
#include <weft/weft.h>

#include "io/files.h"
#include "support/checks.h"

namespace weft::test {
namespace {

#if defined(__aarch64__) || defined(__wasm__)
// These have one target, chosen by the build, and a scalar one would pass every other test.
TEST(Platform, KernelsUseTheVectorUnit) {
  EXPECT_THAT(devices().at(0).features,
              testing::ContainsRegex(platform::kIsWasm ? "^WASM," : "^(Neon|NEON)"));
}
#endif

/// Its low 32 bits make a size that is easy to allocate, and then to overrun.
constexpr std::int64_t kWraps = (std::int64_t{1} << 32) + 4;

testing::AssertionResult does_not_fit(detail::FunctionRef<void()> action) {
  return fails(action, {"out of memory", "32-bit addresses"});
}

class NarrowAddresses : public InScratchFolder {
  void SetUp() override { WEFT_NEEDS(kNarrowAddresses); }
};

TEST_F(NarrowAddresses, RefuseResultsThatAreTooLarge) {
  EXPECT_TRUE(does_not_fit([] { eval(arange(kWraps)); }));
  EXPECT_TRUE(does_not_fit([] { eval(arange(kWraps / 4, DType::f32)); }));
  EXPECT_TRUE(
      does_not_fit([] { compile([](const Tensor& x) { return tile(x, {kWraps}); })(ones({1})); }));
  EXPECT_TRUE(does_not_fit([] { repeat_interleave(ones({1}), tensor({kWraps})); }));
  EXPECT_TRUE(does_not_fit([] { Variable(zeros({kWraps})); }));
}

TEST_F(NarrowAddresses, RefuseWorkingMemoryThatIsTooLarge) {
  const auto total = [](const Tensor& x) { return sum(cumsum(broadcast_to(x, {kWraps}), 0)); };
  EXPECT_TRUE(does_not_fit([&] { eval(total(ones({1}))); }));
  float x = 1, y = 0;
  EXPECT_TRUE(does_not_fit([&] {
    Runner(trace(total, {{DType::f32, {1}}}), {MemoryView(&x, {1})}, {MemoryView(&y, {})});
  }));
}

TEST_F(NarrowAddresses, RefuseCopiesThatAreTooLarge) {
  const std::array<float, 4> four{};
  EXPECT_TRUE(does_not_fit([&] { tensor(four.data(), {kWraps}); }));
  EXPECT_TRUE(does_not_fit([&] { tensor(MemoryView(four.data(), {kWraps}, {0})); }));
  EXPECT_TRUE(does_not_fit([] { zeros({kWraps / 8}, DType::u8).to_vector<double>(); }));
}

TEST_F(NarrowAddresses, RefuseTablesThatAreTooLarge) {
  EXPECT_TRUE(does_not_fit([] { split(zeros({kWraps}), 1); }));
  EXPECT_TRUE(does_not_fit([] { chunk(zeros({kWraps}), kWraps); }));
}

TEST_F(NarrowAddresses, RefuseFilesThatAreTooLarge) {
  const std::string file = write("sparse.pb", "");
  std::filesystem::resize_file(file, kWraps);
  EXPECT_TRUE(fails([&] { load_tensors(file); }, {file, "32-bit addresses"}));
}

TEST_F(NarrowAddresses, AllowLargeTensorsThatAreNeverStored) {
  const Tensor rows = broadcast_to(floats({1, 2}), {kWraps, 2});
  EXPECT_TRUE(holds(rows[kWraps - 1] * 10, {10, 20}));
}

TEST_F(NarrowAddresses, RunOutOfMemoryAndRecover) {
  EXPECT_TRUE(fails(
      [] {
        Tensors gigabytes;
        for (int i = 0; i < 4; ++i)
          eval(gigabytes.emplace_back(full({1 << 28}, 1.0 + i) + arange(1 << 28, DType::f32)));
      },
      {"out of memory"}));
  release_caches();
  EXPECT_TRUE(holds_scalar(sum(ones({1000})), 1000));
}

}  // namespace
}  // namespace weft::test
