#include <gmock/gmock.h>
#include <weft/weft.h>

#include "support/checks.h"

namespace weft::test {
namespace {

using X = const Tensor&;

class PreparedWeights : public testing::Test {
 protected:
  /// The kernels that ran.
  static std::string profile_of(detail::FunctionRef<void()> work) {
    const Profiler profiler;
    work();
    return (testing::Message() << profiler).GetString();
  }

  Tensor convolve(X x) const { return conv2d(x, weight, {}, {.padding = 1}); }

  Tensor exactly(X x) const {
    const ScopedDevice scope(reference_device());
    Tensor y =
        cast(conv2d(cast(x, DType::f64), cast(weight, DType::f64), {}, {.padding = 1}), DType::f32);
    eval(y);
    return y;
  }

  testing::AssertionResult is_right(X y, X x) const {
    const Tensor want = exactly(x);
    return matches(y, want, kWinogradBound * largest_magnitude(want.to_vector<double>()));
  }

  static constexpr double kWinogradBound = 1e-5;
  ScopedDevice device{{"cpu"}};
  Variable weight{noise({32, 32, 3, 3})};
  Tensor images = noise({2, 32, 8, 8}, 1);
};

using testing::HasSubstr;
using testing::Not;

TEST_F(PreparedWeights, AreSharedByShapesAndRenewedByAWrite) {
  const auto function = compile([&](X x) { return convolve(x); });
  EXPECT_THAT(profile_of([&] { function(images); }), HasSubstr("pack"));
  EXPECT_THAT(profile_of([&] { function(noise({3, 32, 8, 8})); }), Not(HasSubstr("pack")));
  // The second write is in place.
  for (int i = 0; i < 2; ++i) {
    weight.assign(weight * 2 + 1);
    EXPECT_TRUE(is_right(function(images), images));
  }
}

TEST_F(PreparedWeights, ARunnerKeepsItsOwnUntilItIsRefreshed) {
  std::vector<float> in = images.to_vector<float>(), out(in.size());
  const MemoryView in_view(in.data(), {2, 32, 8, 8}), out_view(out.data(), {2, 32, 8, 8});
  const auto function = [&](X x) { return convolve(x); };
  Runner runner(trace(function, {images.type()}), {in_view}, {out_view});
  runner.run({in_view}, {out_view});
  const std::vector<float> before = out;
  weight.assign(-weight);
  compile(function)(images);
  runner.run({in_view}, {out_view});
  EXPECT_EQ(out, before);
  runner.refresh_weights();
  runner.run({in_view}, {out_view});
  EXPECT_TRUE(is_right(tensor(out_view), images));
}

TEST_F(PreparedWeights, WinogradHasThreeTilesAndCanBeTurnedOff) {
  const auto function = compile([&](X x) { return convolve(x); });
  for (const auto& [side, name] :
       {std::pair(11, "winograd4"), {9, "winograd3"}, {4, "winograd2"}}) {
    const Tensor x = noise({1, 32, side, side});
    EXPECT_THAT(profile_of([&] { function(x); }), HasSubstr(name));
    EXPECT_TRUE(is_right(function(x), x));
    set_allows_winograd(false);
    EXPECT_THAT(profile_of([&] { function(x); }), Not(HasSubstr("winograd")));
    set_allows_winograd(true);
  }
}

TEST_F(PreparedWeights, ThreadsChangeNoBits) {
  const Variable wide(noise({96, 32, 3, 3}));
  const auto function = compile([&](X x) {
    const Tensor tokens = reshape(conv2d(x, wide, {}, {.padding = 1}), {-1, 2, 192, 16});
    return attention(tokens, tokens, tokens);
  });
  for (const std::int64_t batch : {1, 9, 70}) {
    const Tensor x = noise({batch, 32, 8, 8});
    const auto on = [&](int threads) {
      const ScopedThreads scope(threads);
      return function(x);
    };
    EXPECT_TRUE(same_bits(on(3), on(1))) << batch;
  }
}

TEST_F(PreparedWeights, ActivationsStayInTheProductsKernel) {
  for (const auto activate :
       {silu, hardswish, +[](X y) { return gelu(y); }, +[](X y) { return clamp(y, 0, 6); },
        +[](X y) { return leaky_relu(y); }}) {
    const nn::Linear layer(40, 50);
    EXPECT_THAT(
        trace([&](X x) { return activate(layer(x)); }, {{DType::f32, {1, 40}}}).plan().kernels,
        testing::ElementsAre("matmul"));
  }
}

}  // namespace
}  // namespace weft::test
