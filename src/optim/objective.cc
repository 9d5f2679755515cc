#include <weft/ops.h>
#include <weft/optim/parameters.h>

#include "core/error.h"

namespace weft::detail {

const Team* training_team(const std::vector<NamedVariable>& variables) {
  const Team* team = team_of(variables);
  if (team == nullptr && OpenBatch::first_row() != OpenBatch::kNone)
    fail("minimize",
         "the batches are sharded, so each rank would train alone on its part; wrap the optimizer "
         "in dist::data_parallel");
  if (team == nullptr) return nullptr;
  for (const auto& [name, variable] : variables) {
    if (!replica_of(variable).team)
      fail("minimize",
           "\"{}\" is this rank's own, but other variables are shared among the ranks; wrap the "
           "optimizer in dist::data_parallel",
           name);
  }
  return team;
}

Tensor objective(const Tensor& loss, const Team* team, const LossScale* scale) {
  Tensor scaled = scale != nullptr ? scale->scaled(loss) : loss;
  if (team == nullptr || !is_floating(loss.dtype())) return scaled;
  return scaled * cast(team->weight(), scaled.dtype());
}

Gradients as_weighted(Gradients gradients, const Team* team) {
  gradients.coverage = Gradients::Coverage::this_rank_weighted;
  if (team == nullptr) return gradients;
  const Tensor counts = team->weight().value() > 0;
  for (auto& [name, variable, gradient, used] : gradients)
    gradient = where(counts, gradient, where(isnan(gradient), 0, gradient));
  return gradients;
}

}  // namespace weft::detail
