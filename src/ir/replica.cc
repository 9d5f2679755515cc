#include <weft/detail/team.h>

#include "ir/cell.h"

namespace weft::detail {

Replica& replica_of(const Variable& variable) { return ir::Cell::of(variable)->replica; }

void enlist(const Variable& variable, std::shared_ptr<const Team> team) {
  replica_of(variable).team = std::move(team);
  ++ir::Cell::of(variable)->generation;
}

const Team* team_of(const std::vector<NamedVariable>& variables) {
  for (const NamedVariable& named : variables) {
    if (const auto& team = replica_of(named.variable).team) return team.get();
  }
  return nullptr;
}

void combine_ranks(Gradients& gradients) {
  if (gradients.entries.empty() || gradients.coverage == Gradients::Coverage::all_ranks) return;
  if (const auto& team = replica_of(gradients.entries[0].variable).team) team->combine(gradients);
}

}  // namespace weft::detail
