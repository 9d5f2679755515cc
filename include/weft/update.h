#pragma once

#include <weft/module.h>
#include <weft/ops/elementwise.h>

#include <vector>

namespace weft {

/// Each setting is a number or a scalar tensor. In a compiled function, pass it as an argument or
/// keep it in a variable, and it can change between calls with no new plan.
struct AddUpdateOptions {
  /// 0 discards the old value, NaN included.
  Operand alpha = 1;
  Operand beta = 1;
  Operand bias = 0;
  Operand enabled = true;
};

/// Sets dest to alpha * dest + beta * delta + bias and yields the new value. It stays at its
/// address unless a snapshot of the old value is still held. `delta` broadcasts.
Tensor add_update(Variable& dest, Tensor delta, const AddUpdateOptions& options = {});

struct CopyWeightsOptions {
  /// Floating variables become tau * from + (1 - tau) * to. Others are copied.
  Operand tau = 1;
};

namespace detail {
void copy_weights(const std::vector<NamedVariable>& to, const std::vector<NamedVariable>& from,
                  const CopyWeightsOptions& options);
}

/// Copies or blends every variable of a module into another with the same names, all at once.
template <class To, class From>
void copy_weights(To& to, const From& from, const CopyWeightsOptions& options = {}) {
  detail::copy_weights(named_variables(to), named_variables(from), options);
}

}  // namespace weft
