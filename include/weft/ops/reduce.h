#pragma once

#include <weft/module.h>
#include <weft/tensor.h>

#include <cstdint>
#include <optional>

namespace weft {

struct ReduceOptions {
  /// Keeps each reduced axis, with size 1.
  bool keepdims = false;
  /// If given, x is converted to this first, and sums and products do not widen.
  std::optional<DType> dtype = std::nullopt;
};

/// The sum; 0 over nothing. Integers and bools widen to 64 bits.
Tensor sum(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// The product; 1 over nothing. Integers and bools widen to 64 bits.
Tensor prod(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// The mean; NaN over nothing. Integers and bools give f32.
Tensor mean(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// The largest element; NaN if any is. Ties share its gradient equally.
Tensor amax(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// The smallest element; NaN if any is. Ties share its gradient equally.
Tensor amin(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// Whether any element is nonzero.
Tensor any(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// Whether every element is nonzero.
Tensor all(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// log(sum(exp(x))), without overflow.
Tensor logsumexp(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// The i64 position of the first largest element, counted row-major through the axes.
Tensor argmax(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});
/// The i64 position of the first smallest element, counted row-major through the axes.
Tensor argmin(const Tensor& x, const Axes& axes = {}, const ReduceOptions& options = {});

struct VarianceOptions {
  /// The sum of squares is divided by the count less this. PyTorch's default is 1.
  double ddof = 0;
  bool keepdims = false;
};

/// The variance.
Tensor var(const Tensor& x, const Axes& axes = {}, const VarianceOptions& options = {});
/// The standard deviation.
Tensor stddev(const Tensor& x, const Axes& axes = {}, const VarianceOptions& options = {});

struct NormOptions {
  /// 0 counts nonzero elements, and the infinities give the largest and smallest magnitude.
  double p = 2;
  bool keepdims = false;
};

/// The vector p-norm, with gradient 0 at 0.
Tensor norm(const Tensor& x, const Axes& axes = {}, const NormOptions& options = {});

/// Running sums along an axis. Integers and bools widen to 64 bits unless a dtype is given.
Tensor cumsum(const Tensor& x, Axis axis, std::optional<DType> dtype = {});
/// Running products along an axis. Integers and bools widen to 64 bits unless a dtype is given.
Tensor cumprod(const Tensor& x, Axis axis, std::optional<DType> dtype = {});

struct SortOptions {
  bool descending = false;
};

/// The elements in order along an axis. NaN counts as the largest.
Tensor sort(const Tensor& x, Axis axis = -1, const SortOptions& options = {});
/// The i64 positions that sort x along an axis. Equal elements keep their order.
Tensor argsort(const Tensor& x, Axis axis = -1, const SortOptions& options = {});

struct TopkOptions {
  bool largest = true;
};

struct Topk {
  Tensor values, indices;
  WEFT_FIELDS(values, indices)
};

/// The k largest elements along an axis, in order, with their i64 positions.
Topk topk(const Tensor& x, std::int64_t k, Axis axis = -1, const TopkOptions& options = {});

}  // namespace weft
