#include "optim/settings.h"

#include <weft/ops/create.h>
#include <weft/optim/parameters.h>

#include <cmath>
#include <set>

#include "core/error.h"

namespace weft {

void optim::check_setting(std::string_view optimizer, std::string_view name, double value,
                          double limit) {
  if (value >= 0 && value < limit) return;
  if (std::isinf(limit))
    fail(optimizer, "{} must be finite and at least 0, but is {}", name, value);
  fail(optimizer, "{} must be at least 0 and less than {}, but is {}", name, limit, value);
}

Tensor optim::filled_like(const Variable& variable, double value) {
  const Tensor like = widened(variable), filled = full_like(like, value);
  return like.device() == filled.device() ? filled : filled.to(like.device());
}

std::vector<NamedVariable> detail::distinct_floating(std::vector<NamedVariable> variables) {
  std::vector<NamedVariable> kept;
  std::set<const void*> seen;
  for (NamedVariable& named : variables) {
    if (is_floating(named.variable.dtype()) && seen.insert(named.variable.id()).second)
      kept.push_back(std::move(named));
  }
  return kept;
}

}  // namespace weft
