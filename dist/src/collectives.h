#pragma once

#include <weft/tensor.h>

namespace weft::dist {

/// `batch_mean`, under another name for errors.
Tensor weighted_mean(const char* user, const Tensor& x);

}  // namespace weft::dist
