#include <weft/nn/modules.h>
#include <weft/ops/elementwise.h>

#include <algorithm>
#include <map>

#include "core/error.h"

namespace weft::detail {
namespace {

using Variables = std::vector<NamedVariable>;

/// For each entry, the first that has the same variable.
std::vector<std::size_t> first_holders(const Variables& variables) {
  std::map<const void*, std::size_t> known;
  std::vector<std::size_t> firsts;
  for (const NamedVariable& named : variables)
    firsts.push_back(known.emplace(named.variable.id(), firsts.size()).first->second);
  return firsts;
}

void check_alike(const Variables& to, const Variables& from) {
  constexpr std::string_view kAdvice =
      "pass the arguments that the original's constructor had, or a new module like it";
  if (to.size() != from.size())
    fail("clone", "the original has {} variables, but a new one has {}; {}", from.size(), to.size(),
         kAdvice);
  const std::vector<std::size_t> new_ties = first_holders(to), old_ties = first_holders(from);
  for (std::size_t i = 0; i < to.size(); ++i) {
    if (to[i].name != from[i].name || to[i].variable.shape() != from[i].variable.shape())
      fail("clone", "the original has \"{}\" {}, but a new one has \"{}\" {}; {}", from[i].name,
           from[i].variable.shape(), to[i].name, to[i].variable.shape(), kAdvice);
    if (new_ties[i] != old_ties[i])
      fail("clone", "\"{}\" is tied otherwise in a new module; tie it in the constructor",
           to[i].name);
  }
}

}  // namespace

void take_over(Variables to, const Variables& from) {
  check_alike(to, from);
  const std::vector<Tensor> values = snapshot(from);
  for (std::size_t i = 0; i < to.size(); ++i) {
    if (to[i].variable.is(from[i].variable)) continue;
    to[i].variable.reset(values[i]);
    to[i].variable.set_frozen(from[i].variable.frozen());
  }
}

void convert(Variables variables, DType dtype) {
  if (!is_floating(dtype)) fail("to", "a module needs a floating dtype, not {}", dtype);
  for (auto& [name, variable] : variables) {
    if (is_floating(variable.dtype()) && variable.dtype() != dtype)
      variable.reset(cast(variable, dtype));
  }
}

void convert(Variables variables, const std::string& device) {
  for (auto& [name, variable] : variables) variable.reset(variable.value().to(device));
}

std::string summary(const Variables& variables) {
  const std::vector<std::size_t> firsts = first_holders(variables);
  std::size_t width = 0;
  for (const NamedVariable& named : variables) width = std::max(width, named.name.size());
  std::string text;
  std::int64_t trained = 0, others = 0, bytes = 0;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const auto& [name, variable] = variables[i];
    const std::int64_t count = variable.shape().numel().value();
    const bool trains = is_floating(variable.dtype()) && !variable.frozen();
    const std::string note = firsts[i] != i ? "  tied to " + variables[firsts[i]].name
                                            : std::string(trains ? "" : "  frozen");
    text += fmt::format("{:{}}  {:24}{:>12}{}\n", name, width, variable.type(), count, note);
    if (firsts[i] != i) continue;
    (trains ? trained : others) += count;
    bytes += count * static_cast<std::int64_t>(size_of(variable.dtype()));
  }
  return text + fmt::format("{} trainable and {} frozen numbers, in {:.2f} MB\n", trained, others,
                            static_cast<double>(bytes) / 1e6);
}

}  // namespace weft::detail
