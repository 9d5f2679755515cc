#include <weft/ops/products.h>

#include "ops/promotion.h"
#include "ops/support.h"

namespace weft {
namespace {

Tensor with_batch(const Tensor& x, const Shape& batch) {
  return broadcast_to(x, batch + Shape{x.shape()[-2], x.shape()[-1]});
}

/// Both operands have at least two axes.
Tensor multiply_matrices(const Tensor& a, const Tensor& b) {
  if (b.rank() == 2 && a.rank() > 2) {
    // One tall product is faster than many short ones, and so is its gradient.
    const Tensor tall = multiply_matrices(flatten(a, 0, -2), b);
    return reshape(tall, subshape(a.shape(), 0, a.rank() - 1) + Shape{b.shape()[1]});
  }
  const Shape batch = broadcast_batches(a.shape(), b.shape());
  return ir::emit(ir::Matmul{}, {with_batch(a, batch), with_batch(b, batch)});
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  const Blame op("matmul");
  if (a.rank() == 0 || b.rank() == 0 || a.shape()[-1] != b.shape()[b.rank() == 1 ? 0 : -2]) {
    op.fail("the shapes {} and {} do not share an inner size", a.shape(), b.shape());
  }
  const DType dtype = ops::promote_dtypes(a.dtype(), b.dtype());
  if (dtype == DType::boolean) op.fail("does not take {} and {}", a.type(), b.type());
  Tensor product = multiply_matrices(cast(a.rank() == 1 ? unsqueeze(a, 0) : a, dtype),
                                     cast(b.rank() == 1 ? unsqueeze(b, 1) : b, dtype));
  if (a.rank() == 1) product = squeeze(product, -2);
  return b.rank() == 1 ? squeeze(product, -1) : product;
}

Tensor ops::linear_through(const Tensor& x, const Shape& weight, const Tensor& bias,
                           detail::FunctionRef<Tensor(const Tensor&)> multiply) {
  if (x.rank() == 0 || weight.rank() != 2 || x.shape()[-1] != weight[1])
    fail("linear", "the input {} does not fit the weight {}, which is [out, in]", x.shape(),
         weight);
  const Shape features{weight[0]};
  if (bias.defined() && bias.shape() != features)
    fail("linear", "the bias {} does not fit the weight {}", bias.shape(), weight);
  // The bias is added while the result is still a matrix, so that it joins the product's kernel.
  const Shape batch = subshape(x.shape(), 0, x.rank() - 1);
  const Tensor y = multiply(reshape(x, {batch.numel(), x.shape()[-1]}));
  return reshape(bias.defined() ? y + bias : y, batch + features);
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Blame op("linear");
  return ops::linear_through(x, weight.shape(), bias, [&](const Tensor& matrix) {
    return matmul(matrix, transpose(weight));
  });
}

}  // namespace weft
