#include <gmock/gmock.h>
#include <weft/compile.h>
#include <weft/device.h>
#include <weft/profile.h>
#include <algorithm>

#include "backends/gpu/large_cases.h"
#include "support/gpus.h"
#include "support/trial.h"

namespace weft::test {
namespace {

using X = const Tensor&;

Tensors run_on(const Device& device, const Trial& trial) {
  const ScopedDevice scope(device);
  return run(trial);
}

using GpuSizes = testing::TestWithParam<std::tuple<Device, std::size_t>>;

TEST_P(GpuSizes, MatchTheReference) {
  const auto& [device, number] = GetParam();
  const Case line = large_cases()[number];
  for (const DType dtype : line.dtypes) {
    const Trial trial = draw_trial(line, dtype, Grain::coarse);
    const Tensors want = run_on(reference_device(), trial), got = run_on(device, trial);
    const std::vector<double> allowed = tolerances(trial, want);
    for (std::size_t i = 0; i < want.size(); ++i)
      EXPECT_TRUE(matches(got[i], want[i], allowed[i])) << "result " << i << ", from " << dtype;
  }
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(GpuSizes);
INSTANTIATE_TEST_SUITE_P(, GpuSizes,
                         testing::Combine(testing::ValuesIn(chosen_gpus()),
                                          testing::Range(std::size_t{0}, large_cases().size())),
                         [](const auto& test) {
                           return testing::PrintToString(std::get<0>(test.param)) + '_' +
                                  large_cases()[std::get<1>(test.param)].name;
                         });

WEFT_SUITE_ON_EACH_GPU(GpuKernels);

TEST_P(GpuKernels, SumsAndScatterAddsGiveTheSameBitsOnEveryRun) {
  const Tensor values = noise({100'000}), places = random_labels(100'000, 50);
  const auto add_up =
      compile([](X x, X at) { return std::vector{sum(x), scatter_add(zeros({50}), 0, at, x)}; });
  const Tensors first = add_up(values, places);
  for (int run = 0; run < 5; ++run) EXPECT_TRUE(same_bits(add_up(values, places), first));
}

TEST_P(GpuKernels, UseMoreGroupsThanOneAxisOfAGridAllows) {
  constexpr std::int64_t kCount = (std::int64_t{70'000} * 256) + 1;
  const Tensor flags = cast(arange(kCount) & 1, DType::u8);
  eval(flags);
  EXPECT_EQ(sum(flags).item<std::int64_t>(), kCount / 2);
}

/// Just large enough for Winograd, with tiles that hang over both edges.
Case large_convolution(int padding) {
  const auto conv = [=](const Tensors& x) {
    return conv2d(x[0], x[1], x[2], {.padding = padding});
  };
  return {"conv", "", {{{4, 64, 45, 43}}, {{72, 64, 3, 3}}, {{72}}}, conv};
}

TEST_P(GpuKernels, WinogradStaysWithinItsBoundAndCanBeTurnedOff) {
  for (const int padding : {0, 1}) {
    const Case line = large_convolution(padding);
    const Trial trial = draw_trial(line, DType::f32, Grain::coarse);
    set_allows_winograd(false);
    const Tensors exact = run_on({"cpu"}, trial);
    EXPECT_TRUE(matches(run(trial)[0], exact[0]));
    set_allows_winograd(true);
    const Tensors got = run(trial);
    for (std::size_t i = 0; i < exact.size(); ++i)
      EXPECT_LE(amax(abs(got[i] - exact[i])).item<float>(),
                1e-5 * amax(abs(exact[i])).item<float>());
    EXPECT_FALSE(same_bits(got[0], exact[0]));
  }
}

TEST_P(GpuKernels, WinogradSpreadsNanOnlyOverTheWindowsThatHoldIt) {
  const Case line = large_convolution(1);
  Tensors inputs = draw_trial(line, DType::f32, Grain::coarse).inputs;
  const Tensor place = reshape(arange(inputs[0].numel()), inputs[0].shape());
  inputs[0] = where(place == 100, kNan, where(place == 500'000, kInf, inputs[0]));
  const auto convolve_on = [&](const Device& device) {
    const ScopedDevice scope(device);
    Tensor y = line.function(inputs);
    eval(y);
    return y;
  };
  EXPECT_TRUE(matches(convolve_on({default_device()}), convolve_on({"cpu"}), 1e-3));
}

bool is_software(const std::string& name) {
  const std::vector<DeviceInfo> listed = devices();
  return std::ranges::find(listed, name, &DeviceInfo::name)->features.find("llvmpipe") !=
         std::string::npos;
}

/// Tests that need the speed or the memory of real hardware.
class GpuHardware : public OnEachDevice {
  void SetUp() override {
    if (is_software(default_device())) GTEST_SKIP() << "the device is software";
  }
};

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(GpuHardware);
INSTANTIATE_TEST_SUITE_P(, GpuHardware, testing::ValuesIn(chosen_gpus()),
                         testing::PrintToStringParamName());

TEST_P(GpuHardware, IndicesGoPastTwoToThe31) {
  constexpr std::int64_t kRows = 70'000, kColumns = 32'001;
  const Tensor column = reshape(cast(arange(kRows) & 3, DType::u8), {kRows, 1});
  const Tensor x = column + ones({kColumns}, DType::u8);
  eval(x);
  EXPECT_EQ(sum(x).item<std::int64_t>(), kRows * kColumns * 5 / 2);
  EXPECT_EQ(take(flatten(x), tensor({-1})).item<int>(), 4);
}

/// Large enough for cuBLASLt and cuDNN. The CPU is the oracle, since the reference would take
/// hours.
void expect_as_on_the_cpu(const Case& line, DType dtype) {
  const Trial trial = draw_trial(line, dtype, Grain::coarse);
  const Tensors want = run_on({"cpu"}, trial);
  const std::vector<double> allowed = tolerances(trial, want);
  // Coarse values fit in TF32. The later runs are recorded and replayed.
  for (const bool tf32 : {false, true, true, true}) {
    set_allows_tf32(tf32);
    const Tensors got = run(trial);
    set_allows_tf32(false);
    for (std::size_t i = 0; i < want.size(); ++i)
      EXPECT_TRUE(matches(got[i], want[i], allowed[i]))
          << line.name << " in " << dtype << ", result " << i << ", TF32 " << tf32;
  }
}

TEST_P(GpuHardware, LargeProductsMatchTheCpu) {
  using In = const Tensors&;
  const auto layer = [](In x) { return relu(linear(x[0], x[1], x[2])); };
  for (const DType dtype : {DType::f32, DType::f64, DType::f16, DType::bf16}) {
    expect_as_on_the_cpu({"linear",
                          "",
                          {{{2048, 1024}}, {{1536, 1024}}, {{1536}}},
                          [](In x) { return linear(x[0], x[1], x[2]); }},
                         dtype);
  }
  expect_as_on_the_cpu({"relu", "", {{{2048, 1024}}, {{1536, 1024}}, {{1536}}}, layer}, DType::f32);
  expect_as_on_the_cpu({"batches",
                        "",
                        {{{6, 512, 800}}, {{6, 800, 1000}}},
                        [](In x) { return tanh(matmul(x[0], x[1])); }},
                       DType::f32);
  expect_as_on_the_cpu(
      {"conv",
       "",
       {{{32, 64, 56, 56}}, {{128, 64, 3, 3}}, {{128}}},
       [](In x) { return relu(conv2d(x[0], x[1], x[2], {.stride = 2, .padding = 1})); }},
      DType::f32);
}

TEST_P(GpuHardware, NanSurvivesTheReluAfterALargeProduct) {
  const Tensor x = concat({full({1, 1024}, kNan), ones({4095, 1024})});
  for (const DType dtype : {DType::f32, DType::bf16}) {
    const Tensor y =
        relu(linear(cast(x, dtype), cast(noise({1024, 1024}), dtype), cast(noise({1024}), dtype)));
    eval(y);
    EXPECT_EQ(sum(isnan(y)).item<int>(), 1024) << dtype;
  }
}

TEST_P(GpuHardware, F32KeepsAllItsBitsUnlessTf32IsAllowed) {
  const Tensor x = noise({2048, 2048}), identity = eye(2048);
  eval(identity);
  EXPECT_TRUE(same_bits(matmul(x, identity), x));
  if (!default_device().starts_with("cuda")) return;
  set_allows_tf32(true);
  const bool same = same_bits(matmul(x, identity), x);
  set_allows_tf32(false);
  EXPECT_FALSE(same) << "is cuBLASLt installed?";
}

TEST_P(GpuHardware, ALargeConvolutionKeepsAllItsBitsAndCanUseCudnn) {
  const Tensor x = noise({32, 256, 40, 40}), identity = reshape(eye(256), {256, 256, 1, 1});
  eval(identity);
  EXPECT_TRUE(same_bits(conv2d(x, identity), x));
  if (!default_device().starts_with("cuda")) return;
  const Profiler profiler;
  set_allows_tf32(true);
  eval(conv2d(x, identity));
  set_allows_tf32(false);
  EXPECT_THAT((testing::Message() << profiler).GetString(), testing::HasSubstr("by library"))
      << "is cuDNN installed?";
}

}  // namespace
}  // namespace weft::test
