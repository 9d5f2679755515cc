#include <weft/grad.h>

#include <algorithm>
#include <unordered_set>

#include "core/error.h"

namespace weft {

const Tensor& Gradients::operator[](const std::string& name) const {
  const auto found = std::ranges::find(entries, name, &Entry::name);
  if (found == entries.end()) fail("Gradients", "no trainable variable is named \"{}\"", name);
  return found->gradient;
}

const Tensor& Gradients::operator[](const Variable& variable) const {
  const auto found = std::ranges::find_if(
      entries, [&](const Entry& entry) { return entry.variable.is(variable); });
  if (found == entries.end()) {
    fail("Gradients", "this {} variable is frozen or was not differentiated", variable.type());
  }
  return found->gradient;
}

Gradients detail::trainable(std::vector<NamedVariable> variables) {
  Gradients gradients;
  std::unordered_set<const void*> seen;
  for (auto& [name, variable] : variables) {
    if (!seen.insert(variable.id()).second) continue;
    if (variable.frozen() || !is_floating(variable.dtype())) continue;
    gradients.entries.push_back({std::move(name), std::move(variable), {}});
  }
  return gradients;
}

}  // namespace weft
