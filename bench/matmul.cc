// Times square f32 matrix products. Both operands are arguments, so packing them is timed too.

#include <fmt/core.h>
#include <weft/weft.h>

#include <cmath>

#include "harness.h"
#include "machine.h"

using namespace weft;

namespace bench {
namespace {

/// (a b) v must be a (b v), which other and far cheaper kernels compute.
void check_product(const Tensor& a, const Tensor& b, const Tensor& product) {
  const auto times = [](const Tensor& matrix, const Tensor& v) { return sum(matrix * v, 1); };
  const Tensor v = uniform({b.size(1)}, {.dtype = DType::f64});
  if (!allclose(times(product, v), times(a, times(b, v)), {.rtol = 1e-4})) {
    throw std::runtime_error("the product is wrong at size " + std::to_string(a.size(0)));
  }
}

Json time_product(std::int64_t size, bool transposed, double seconds) {
  const auto orient = [&](const Tensor& b) { return transposed ? transpose(b) : b; };
  const auto multiply =
      compile([&](const Tensor& a, const Tensor& b) { return matmul(a, orient(b)); });
  const Tensor a = uniform({size, size}), b = uniform({size, size});
  eval(a, b);
  check_product(a, orient(b), multiply(a, b));

  // The peak is taken again beside each sample, because a shared machine's speed drifts.
  constexpr int kSamples = 7;
  std::vector<double> rates, shares;
  for (int sample = 0; sample < kSamples; ++sample) {
    const double peak = peak_gflops(seconds / kSamples / 4);
    const double ms = median_ms([&] { eval(multiply(a, b)); }, seconds / kSamples);
    shares.push_back(rates.emplace_back(2 * std::pow(size, 3) / ms / 1e6) / peak);
  }
  const double gflops = median(rates), share = median(shares);
  fmt::print("{:5} {:6} {:7.1f} GFLOP/s {:4.0f} % of peak\n", size, transposed ? "a b^T" : "a b",
             gflops, 100 * share);
  return {{"size", size}, {"transposed", transposed}, {"gflops", gflops}, {"share", share}};
}

Json measure(const std::vector<std::int64_t>& sizes, double seconds) {
  Json products = Json::array();
  for (const std::int64_t size : sizes) {
    for (const bool transposed : {false, true}) {
      products.push_back(time_product(size, transposed, seconds));
    }
  }
  return {{"products", products}};
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  std::vector<std::int64_t> sizes{256, 1024, 1531, 2048};
  const auto add_options = [&](CLI::App& app) {
    app.add_option("sizes", sizes, "The matrices' sizes")->check(CLI::PositiveNumber);
  };
  return bench::run(argc, argv, "Times square f32 matrix products.", add_options,
                    [&](double seconds) { return bench::measure(sizes, seconds); });
}
