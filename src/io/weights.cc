// Saves and loads modules and checkpoints, by matching their variables to a file's tensors.

#include <weft/detail/team.h>
#include <weft/io.h>
#include <weft/ops/create.h>
#include <weft/ops/elementwise.h>
#include <weft/ops/reduce.h>
#include <weft/optim/loss_scale.h>
#include <weft/random.h>

#include <algorithm>
#include <set>

#include "core/error.h"
#include "io/formats.h"

namespace weft::detail {
namespace {

const char* const kVersionName = "weft.checkpoint_version";
constexpr std::int64_t kCheckpointVersion = 1;

bool fits(const TensorType& stored, const TensorType& wanted) {
  const bool converts = is_floating(stored.dtype) && is_floating(wanted.dtype);
  return stored.shape == wanted.shape && (converts || stored.dtype == wanted.dtype);
}

/// A file has such a variable only if it is not all zeros.
bool is_optional(std::string_view name) { return name.ends_with(LossScale::kName); }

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
      if (is_optional(name) || is_stored_under_any_name(variable, variables, stored)) continue;
      lines += fmt::format("\n  missing \"{}\"", name);
    } else if (!fits(found->second.type(), variable.type())) {
      lines += fmt::format("\n  \"{}\" is {} in the file but {} in the module", name,
                           found->second.type(), variable.type());
    }
  }
  for (const auto& [name, tensor] : stored) {
    if (!expected.contains(name)) lines += fmt::format("\n  unexpected \"{}\"", name);
  }
  const auto is_expected = [&](const auto& entry) { return expected.contains(entry.first); };
  if (!lines.empty() && std::ranges::none_of(stored, is_expected))
    lines += "\nNo name matches. If this is a published model, give its folder to its class.";
  return lines;
}

TensorMap values_by_name(std::string_view where, const std::vector<NamedVariable>& variables) {
  const std::vector<Tensor> values = snapshot(variables);
  TensorMap tensors;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (is_optional(variables[i].name) && !any(values[i]).item<bool>()) continue;
    if (!tensors.emplace(variables[i].name, values[i]).second) {
      fail(where, "two variables are named \"{}\"", variables[i].name);
    }
  }
  return tensors;
}

void assign_by_name(std::string_view where, std::string_view noun,
                    std::vector<NamedVariable>& variables, const TensorMap& stored) {
  if (const std::string problems = mismatches(variables, stored); !problems.empty()) {
    fail(where, "does not fit {}:{}", noun, problems);
  }
  transaction([&] {
    for (NamedVariable& named : variables) {
      const auto found = stored.find(named.name);
      if (found != stored.end()) {
        named.variable.assign(cast(found->second, named.variable.dtype()));
      } else if (is_optional(named.name)) {
        named.variable.assign(zeros_like(named.variable));
      }
    }
    return std::vector<Tensor>();
  });
}

void add_default_generator(std::vector<NamedVariable>& variables) {
  variables.push_back({"weft.random_state", default_generator().state.share()});
}

void write_checkpoint(const std::string& path, std::vector<NamedVariable> variables) {
  const std::string where = io::locate("save_checkpoint", path);
  add_default_generator(variables);
  TensorMap tensors = values_by_name(where, variables);
  tensors[kVersionName] = tensor(&kCheckpointVersion, {});
  io::Drafts drafts(where);
  io::add_safetensors(where, drafts, path, tensors);
  drafts.commit();
}

void read_checkpoint(const std::string& path, std::vector<NamedVariable> variables) {
  const std::string where = io::locate("load_checkpoint", path);
  TensorMap stored = io::read_tensors(where, path);
  const auto version = stored.extract(kVersionName);
  if (version.empty() || version.mapped().type() != TensorType{DType::i64, {}})
    fail(where, "this is no checkpoint; use load for a module's weights");
  if (const auto number = version.mapped().item<std::int64_t>(); number != kCheckpointVersion)
    fail(where, "its format is version {}, but this weft reads {}", number, kCheckpointVersion);
  add_default_generator(variables);
  assign_by_name(where, "these parts, in this order", variables, stored);
}

void refuse_sharded(std::string_view where, const std::vector<NamedVariable>& variables) {
  for (const auto& [name, variable] : variables) {
    if (replica_of(variable).holder != kEveryRank)
      fail(where, "only one rank keeps \"{}\"; use a checkpoint for sharded state", name);
  }
}

}  // namespace

void save_variables(const std::string& path, const std::vector<NamedVariable>& variables) {
  const std::string where = io::locate("save", path);
  refuse_sharded(where, variables);
  io::write_tensors(where, path, values_by_name(where, variables));
}

void load_variables(const std::string& path, std::vector<NamedVariable> variables) {
  const std::string where = io::locate("load", path);
  refuse_sharded(where, variables);
  const TensorMap stored = io::read_tensors(where, path);
  if (stored.contains(kVersionName))
    fail(where, "this is a checkpoint; use load_checkpoint, or load_tensors to take a part of it");
  assign_by_name(where, "the module", variables, stored);
}

void save_checkpoint(const std::string& path, std::vector<NamedVariable> variables) {
  const auto write = [&](std::vector<NamedVariable> whole) {
    write_checkpoint(path, std::move(whole));
  };
  const Team* team = team_of(variables);
  team != nullptr ? team->save(variables, write) : write(std::move(variables));
}

void load_checkpoint(const std::string& path, std::vector<NamedVariable> variables) {
  const auto read = [&](std::vector<NamedVariable> whole) {
    read_checkpoint(path, std::move(whole));
  };
  const Team* team = team_of(variables);
  team != nullptr ? team->load(variables, read) : read(std::move(variables));
}

}  // namespace weft::detail
