#pragma once

// The operations that a random graph is made of. A new operation needs a maker in one of these
// lists, with the kind and the bound that keep the graph's branches exact.

#include <weft/ops.h>

#include <cstdint>
#include <vector>

#include "support/random_graph/builder.h"

namespace weft::test::graphs {

void add_elementwise_makers(Makers& makers);
/// Detours through integers, halves and f64, and random draws.
void add_dtype_makers(Makers& makers);
void add_shape_makers(Makers& makers);
void add_reduction_makers(Makers& makers);
void add_layer_makers(Makers& makers);
void add_image_makers(Makers& makers);
const std::vector<UpdateMaker>& update_makers();

/// A matmul or a linear layer, with new weights.
Operation project(Builder& builder, const Value& a, std::int64_t columns);
/// A convolution over as many axes as the filter has, with new weights.
Operation convolve(Builder& builder, const Value& a, std::int64_t filters, const Sizes& filter,
                   const ConvOptions& options);

/// For a sum of products of `a` and something else, plus a bias.
inline double product_bound(const Value& a, double other_bound, std::int64_t terms) {
  return (a.bound * other_bound * static_cast<double>(terms)) + kLeafBound;
}

/// Smooth maps into a function's domain: from -1/2 to 1/2, and from 2 up.
inline Tensor near_zero(const Tensor& x) { return x / (1 + square(x)); }
inline Tensor positive(const Tensor& x) { return 2 + square(x); }

/// Indices and masks carry on as floats.
inline Tensor in_dtype_of(const Tensor& x, const Tensor& result) { return cast(result, x.dtype()); }

/// An integer scalar below `count` that only a run can know, from exact values.
inline Tensor offset_from(const Tensor& x, std::int64_t count) {
  return remainder(cast(flatten(x)[0], DType::i64), count);
}

}  // namespace weft::test::graphs
