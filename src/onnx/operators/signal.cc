// Fourier transforms, as matrix products, and their windows and filters.

#include <cmath>
#include <numbers>

#include "onnx/operators/families.h"

namespace weft::onnx {
namespace {

using X = const Tensor&;

constexpr double kTurn = 2 * std::numbers::pi;

struct Complex {
  Complex each(const std::function<Tensor(X)>& apply) const { return {apply(re), apply(im)}; }
  /// By a product of real tensors, elementwise or of matrices.
  Complex times(const Complex& b, Tensor (*product)(X, X)) const {
    return {product(re, b.re) - product(im, b.im), product(re, b.im) + product(im, b.re)};
  }

  Tensor re, im;
};

/// exp(-2 pi i j k / length), for row j and column k.
Complex roots(int64_t rows, int64_t columns, int64_t length, DType dtype) {
  const Tensor steps = remainder(unsqueeze(arange(rows), 1) * arange(columns), length);
  const Tensor angles = cast(steps, DType::f64) * (-kTurn / static_cast<double>(length));
  return {cast(cos(angles), dtype), cast(sin(angles), dtype)};
}

/// Along the last axis. A long one splits into two factors, as in Cooley and Tukey's method.
Complex transform(const Complex& x) {
  constexpr int64_t kShort = 256, kLargestPrime = 8192;
  const int64_t length = x.re.size(-1);
  auto rows = static_cast<int64_t>(std::sqrt(length));
  while (length % rows != 0) --rows;
  if (length <= kShort || rows == 1) {
    if (length > kLargestPrime)
      Op::refuse(fmt::format("Fourier transforms with a prime factor as large as {}", length));
    return x.times(roots(length, length, length, x.re.dtype()), matmul);
  }
  const int64_t columns = length / rows;
  const auto turned = [](X part) { return transpose(part); };
  const Complex down =
      transform(x.each([&](X part) { return transpose(reshape(part, {-1, rows, columns})); }));
  const Complex twisted =
      down.times(roots(columns, rows, length, x.re.dtype()), [](X a, X b) { return a * b; });
  return transform(twisted.each(turned)).each([&](X part) {
    return reshape(transpose(part), x.re.shape());
  });
}

/// From a last axis of 1 or 2.
Complex as_complex(X x) {
  const Tensor re = select(wide(x), -1, 0);
  return {re, x.size(-1) > 1 ? select(wide(x), -1, 1) : zeros_like(re)};
}

Complex resized(const Complex& x, int64_t length) {
  return x.each([&](X part) { return pad_axis(part, -1, 0, length - part.size(-1)); });
}

Tensor dft(O op) {
  const int64_t given = op.opset() < 20 ? op.integer("axis", 1) : op.has(2) ? op.integer(2) : -2;
  const int axis = resolve_axis("axis", given, op[0].shape());
  const bool inverse = op.flag("inverse"), one_sided = op.flag("onesided");
  Complex x = as_complex(moved(op[0], axis, -2));
  const int64_t length = op.has(1)              ? op.integer(1)
                         : inverse && one_sided ? 2 * (x.re.size(-1) - 1)
                                                : x.re.size(-1);
  if (length < 1) op.fail("its length is {}", length);
  if (inverse && one_sided) {
    // The real part is the same if each mirrored frequency counts twice.
    const Tensor frequency = arange((length / 2) + 1);
    x = resized(x, frequency.size(0)).each([&](X part) {
      return where(remainder(2 * frequency, length) == 0, part, 2 * part);
    });
  }
  x = resized(x, length);
  // Swapping the parts before and after makes the transform its own inverse.
  Complex y = transform(inverse ? Complex{x.im, x.re} : x);
  if (inverse) y = {y.im / length, y.re / length};
  if (one_sided && !inverse) y = resized(y, (length / 2) + 1);
  return cast(moved(inverse && one_sided ? unsqueeze(y.re, -1) : stack({y.re, y.im}, -1), -2, axis),
              op[0].dtype());
}

Tensor stft(O op) {
  const Complex signal = as_complex(op[0].rank() == 2 ? unsqueeze(op[0], -1) : op[0]);
  const int64_t length = op.has(3) ? op.integer(3) : op[2].size(0), step = op.integer(1);
  Complex y = transform(signal.each([&](X part) {
    const Tensor frames = transpose(unfold(unsqueeze(part, 1), length, {.stride = step}));
    return op.has(2) ? frames * wide(op[2]) : frames;
  }));
  if (op.flag("onesided", true)) y = resized(y, (length / 2) + 1);
  return cast(stack({y.re, y.im}, -1), op[0].dtype());
}

Tensor cosine_window(O op, double a0, double a1, double a2 = 0) {
  const int64_t size = op.integer(0);
  const Tensor angles = arange(size, DType::f64) * kTurn /
                        std::max<int64_t>(size - (op.flag("periodic", true) ? 0 : 1), 1);
  return cast(a0 - a1 * cos(angles) + a2 * cos(2 * angles),
              op.dtype("output_datatype", DType::f32));
}

Tensor hamming_window(O op) {
  const float alpha = op.opset() < 29 ? 25.F / 46 : 0.54F;
  return cosine_window(op, op.real("alpha", alpha), op.real("beta", 1 - alpha));
}

Tensor mel_filters(O op) {
  constexpr double kCornerHertz = 700;
  const int64_t filters = op.integer(0), length = op.integer(1);
  const double low = std::log1p(op.real(3) / kCornerHertz),
               high = std::log1p(op.real(4) / kCornerHertz);
  const Tensor hertz =
      kCornerHertz * expm1(arange(filters + 2, DType::f64) * (high - low) / (filters + 2) + low);
  const Tensor edges = floor(hertz * (length + 1) / op.real(2));
  const Tensor left = narrow(edges, 0, 0, filters), peak = narrow(edges, 0, 1, filters),
               right = slice(edges, 0, 2);
  const Tensor bin = unsqueeze(arange((length / 2) + 1, DType::f64), 1);
  const Tensor slope = where(bin < peak, (bin - left) / maximum(peak - left, 1),
                             (right - bin) / maximum(right - peak, 1));
  return cast(where(bin == peak, 1, relu(slope)), op.dtype("output_datatype", DType::f32));
}

}  // namespace

Family signal_operators() {
  const Traits reads_size{.reads = {0}};
  return {
      {"DFT", dft, {.reads = {1, 2}}},
      {"STFT", stft, {.reads = {1, 3}, .frozen = {2}}},
      {"HannWindow", [](O op) { return cosine_window(op, 0.5, 0.5); }, reads_size},
      {"HammingWindow", hamming_window, reads_size},
      {"BlackmanWindow", [](O op) { return cosine_window(op, 0.42, 0.5, 0.08); }, reads_size},
      {"MelWeightMatrix", mel_filters, {.reads = {0, 1, 2, 3, 4}}},
  };
}

}  // namespace weft::onnx
