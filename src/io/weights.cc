// Saves and loads modules, by matching their variables to a file's tensors.

#include <weft/io.h>
#include <weft/ops/elementwise.h>

#include <algorithm>
#include <set>

#include "core/error.h"
#include "io/formats.h"

namespace weft::detail {
namespace {

bool fits(const TensorType& stored, const TensorType& wanted) {
  const bool converts = is_floating(stored.dtype) && is_floating(wanted.dtype);
  return stored.shape == wanted.shape && (converts || stored.dtype == wanted.dtype);
}

bool is_stored_under_any_name(const Variable& variable, const std::vector<NamedVariable>& variables,
                              const TensorMap& stored) {
  return std::ranges::any_of(variables, [&](const NamedVariable& other) {
    return other.variable.is(variable) && stored.contains(other.name);
  });
}

/// A line for each, so that one error tells the whole story.
std::string mismatches(const std::vector<NamedVariable>& variables, const TensorMap& stored) {
  std::string lines;
  std::set<std::string_view> expected;
  for (const auto& [name, variable] : variables) {
    expected.insert(name);
    const auto found = stored.find(name);
    if (found == stored.end()) {
      if (is_stored_under_any_name(variable, variables, stored)) continue;
      lines += fmt::format("\n  missing \"{}\"", name);
    } else if (!fits(found->second.type(), variable.type())) {
      lines += fmt::format("\n  \"{}\" is {} in the file but {} in the module", name,
                           found->second.type(), variable.type());
    }
  }
  for (const auto& [name, tensor] : stored) {
    if (!expected.contains(name)) lines += fmt::format("\n  unexpected \"{}\"", name);
  }
  return lines;
}

}  // namespace

void save_variables(const std::string& path, const std::vector<NamedVariable>& variables) {
  const std::string where = io::locate("save", path);
  const std::vector<Tensor> values = snapshot(variables);
  TensorMap tensors;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (!tensors.emplace(variables[i].name, values[i]).second) {
      fail(where, "two variables are named \"{}\"", variables[i].name);
    }
  }
  io::write_tensors(where, path, tensors);
}

void load_variables(const std::string& path, std::vector<NamedVariable> variables) {
  const std::string where = io::locate("load", path);
  const TensorMap stored = io::read_tensors(where, path);
  if (const std::string problems = mismatches(variables, stored); !problems.empty()) {
    fail(where, "does not fit the module:{}", problems);
  }
  transaction([&] {
    for (NamedVariable& named : variables) {
      const auto found = stored.find(named.name);
      if (found != stored.end()) named.variable.assign(cast(found->second, named.variable.dtype()));
    }
    return std::vector<Tensor>();
  });
}

}  // namespace weft::detail
