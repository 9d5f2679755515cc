#include "support/checks.h"

#include <weft/device.h>
#include <weft/error.h>

#include <algorithm>
#include <cmath>
#include <string_view>

namespace weft::test {
namespace {

using testing::AssertionFailure;
using testing::AssertionResult;
using testing::AssertionSuccess;

bool is_close(double got, double want, double tolerance) {
  if (std::isnan(want)) return std::isnan(got);
  return got == want || (std::isfinite(want) && std::abs(got - want) <= tolerance);
}

AssertionResult same_type(const Tensor& got, const Tensor& want) {
  if (got.type() == want.type()) return AssertionSuccess();
  return AssertionFailure() << "the type is " << got.type() << ", not " << want.type();
}

}  // namespace

AssertionResult holds(const Tensor& x, const Shape& shape, const std::vector<double>& want,
                      double tolerance) {
  const std::vector<double> got = x.to_vector<double>();
  if (x.shape() != shape || got.size() != want.size()) {
    return AssertionFailure() << "the shape is " << x.shape() << ", not " << shape << " with "
                              << want.size() << " elements";
  }
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (is_close(got[i], want[i], tolerance)) continue;
    return AssertionFailure() << "element " << i << " of " << x.type() << " is " << got[i]
                              << ", not " << want[i] << " within " << tolerance;
  }
  return AssertionSuccess();
}

AssertionResult holds(const Tensor& x, const std::vector<double>& want) {
  return holds(x, {want.size()}, want);
}

AssertionResult holds_scalar(const Tensor& x, double want, double tolerance) {
  return holds(x, {}, {want}, tolerance);
}

AssertionResult matches(const Tensor& got, const Tensor& want, double tolerance) {
  if (!is_floating(want.dtype())) return same_bits(got, want);
  const AssertionResult typed = same_type(got, want);
  return typed ? holds(got, want.shape(), want.to_vector<double>(), tolerance) : typed;
}

AssertionResult same_bits(const Tensor& got, const Tensor& want) {
  if (AssertionResult typed = same_type(got, want); !typed) return typed;
  const auto bytes = got.bytes();
  const auto differing = std::ranges::mismatch(bytes, want.bytes()).in1;
  if (differing == bytes.end()) return AssertionSuccess();
  const auto i = static_cast<std::size_t>(differing - bytes.begin()) / size_of(got.dtype());
  return AssertionFailure() << "element " << i << " of " << got.type() << " is "
                            << got.to_vector<double>()[i] << ", not "
                            << want.to_vector<double>()[i];
}

AssertionResult same_bits(const Tensors& got, const Tensors& want) {
  if (got.size() != want.size()) return AssertionFailure() << "the lists differ in length";
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (auto result = same_bits(got[i], want[i]); !result) return result << " in tensor " << i;
  }
  return AssertionSuccess();
}

AssertionResult fails(detail::FunctionRef<void()> action,
                      const std::vector<std::string>& mentions) {
  try {
    action();
    synchronize();  // A GPU reports at the next read.
  } catch (const Error& error) {
    const std::string_view message = error.what();
    for (const std::string& mention : mentions) {
      if (message.find(mention) != std::string_view::npos) continue;
      return AssertionFailure() << '"' << message << "\" does not mention \"" << mention << '"';
    }
    return AssertionSuccess();
  }
  return AssertionFailure() << "nothing was thrown";
}

std::uint64_t least_budget(detail::FunctionRef<void()> action) {
  try {
    action();
  } catch (const Error& error) {
    const std::string message = error.what();
    if (message.find("the least that would do") == std::string::npos) throw;
    return std::stoull(message.substr(message.rfind(' ')));
  }
  return 0;
}

const void* address_of(const Tensor& x) { return x.bytes().data(); }

double largest_magnitude(const std::vector<double>& values) {
  double largest = 0;
  for (const double value : values) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

}  // namespace weft::test
