#include <weft/ops.h>
#include <weft/optim/moving_average.h>
#include <weft/update.h>

#include "core/error.h"
#include "optim/settings.h"

namespace weft::optim {
namespace {

Tensor as_kept(const Tensor& x) { return is_floating(x.dtype()) ? widened(x) : x; }

}  // namespace

MovingAverage::MovingAverage(Parameters module, double decay)
    : sources_(std::move(module.variables)), decay_(decay) {
  check_setting("MovingAverage", "decay", decay, 1);
  for (const auto& [name, variable] : sources_) {
    state_.push_back({state_name("average", state_.size(), name),
                      Variable(as_kept(variable), {.frozen = true})});
  }
  state_.push_back({"has_begun", Variable(full({}, false))});
}

void MovingAverage::update() {
  transaction([&] {
    Variable& has_begun = state_.back().variable;
    for (std::size_t i = 0; i < sources_.size(); ++i) {
      Variable& average = state_[i].variable;
      const Tensor latest = as_kept(sources_[i].variable);
      average.assign(is_floating(latest.dtype())
                         ? where(has_begun, average + (latest - average) * (1 - decay_), latest)
                         : latest);
    }
    has_begun.assign(full({}, true));
    return std::vector<Tensor>();
  });
}

void MovingAverage::write_into(const std::vector<NamedVariable>& variables) const {
  const Blame op("copy_to");
  const std::vector<Tensor> averages = snapshot(state_);
  std::vector<NamedVariable> narrowed;
  for (const auto& [name, variable] : sources_)
    narrowed.push_back({name, Variable(cast(averages[narrowed.size()], variable.dtype()))});
  detail::copy_weights(variables, narrowed, {});
}

}  // namespace weft::optim
