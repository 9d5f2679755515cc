#include <weft/dist.h>
#include <weft/ops.h>
#include <weft/random.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "buckets.h"
#include "collectives.h"
#include "fail.h"
#include "job.h"
#include "replicas.h"

namespace weft::dist {
namespace {

using detail::Exchange;

constexpr const char* kStep = "an optimizer's step";

/// The largest first, each to the rank with the fewest elements so far. Frozen ones come last,
/// since they are no work.
std::vector<int> deal_out(const Variables& parameters) {
  const auto size_of = [&](std::size_t i) {
    return parameters[i].variable.shape().numel().value();
  };
  std::vector<std::size_t> order(parameters.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) {
    return std::pair(parameters[i].variable.frozen(), -size_of(i));
  });
  std::vector<int> ranks(parameters.size());
  std::vector<std::int64_t> loads(world_size());
  for (const std::size_t i : order) {
    ranks[i] = static_cast<int>(std::ranges::min_element(loads) - loads.begin());
    loads[ranks[i]] += size_of(i);
  }
  return ranks;
}

class DataParallel final : public detail::Team {
 public:
  explicit DataParallel(const DataParallelOptions& options) : options_(options) {}

  detail::Transport& transport() const override { return job_.transport; }
  bool synchronizes_batch_norm() const override { return options_.sync_batch_norm; }
  Variable& weight() const override { return job_.weight; }

  void admit(const Variables& variables) const override { dist::admit(variables); }

  std::vector<int> updaters_of(const Variables& parameters) const override {
    return options_.shard_state ? deal_out(parameters)
                                : std::vector(parameters.size(), detail::kEveryRank);
  }

  std::int64_t start_pass(std::int64_t rows, std::int64_t batch_size,
                          std::int64_t seed) const override {
    const char* const user = "a pass over sharded batches";
    meet(user);
    const std::string own = fmt::format("{} rows in batches of {}", rows, batch_size),
                      expected = text_from(0, own, user);
    fail_together(user, [&] {
      if (own != expected)
        fail("shard",
             "rank 0 has {}, and rank {} has {}. Every rank must have all of the data, and start "
             "the same loops",
             expected, rank(), own);
    });
    return std::stoll(text_from(0, std::to_string(seed), user));
  }

  /// Ranks start with one stream of random numbers, so that they make the same data. Each step then
  /// moves all but rank 0 to another place in it, so that their dropout differs.
  void start_step() const override {
    if (rank() == 0) return;
    Variable& state = default_generator().state;
    state.assign(state + leap_);
  }

  Tensor mean(const Tensor& x) const override { return weighted_mean(kStep, x); }

  // The backward pass comes to the last layers first.
  void combine(Gradients& gradients) const override {
    const bool is_weighted = gradients.coverage == Gradients::Coverage::this_rank_weighted;
    auto used =
        gradients.entries | std::views::reverse | std::views::filter(&Gradients::Entry::used);
    std::vector<NamedTensor> shares;
    for (const Gradients::Entry& entry : used)
      shares.push_back({entry.name, share_of(entry.gradient, is_weighted)});
    const std::vector<Tensor> sums =
        exchange_in_buckets({Exchange::sum, kStep}, shares, options_.bucket_bytes);
    auto sum = sums.begin();
    for (Gradients::Entry& entry : used) entry.gradient = cast(*sum++, entry.gradient.dtype());
    gradients.coverage = Gradients::Coverage::all_ranks;
  }

  void spread(const Variables& variables, int root) const override {
    std::vector<NamedTensor> own;
    for (const auto& [name, variable] : variables) own.push_back({name, variable});
    const std::vector<Tensor> values =
        exchange_in_buckets({Exchange::broadcast, kStep, root}, own, options_.bucket_bytes);
    for (std::size_t i = 0; i < values.size(); ++i) variables[i].variable.share().assign(values[i]);
  }

  void save(const Variables& variables, detail::FunctionRef<void(Variables)> write) const override {
    dist::save(variables, write);
  }
  void load(const Variables& variables, detail::FunctionRef<void(Variables)> read) const override {
    dist::load(variables, read);
  }

 private:
  /// This rank's term of the mean over all rows.
  Tensor share_of(const Tensor& gradient, bool is_weighted) const {
    const Tensor wide = gradient.dtype() == DType::f64 ? gradient : cast(gradient, DType::f32);
    if (is_weighted) return wide * (1.0 / world_size());
    const Tensor factor = cast(weight() / world_size(), wide.dtype());
    return where(factor > 0, wide * factor, 0);
  }

  DataParallelOptions options_;
  Job& job_ = job();
  std::uint64_t leap_ = Generator(rank()).state.value().item<std::uint64_t>();
};

}  // namespace
}  // namespace weft::dist

namespace weft::detail {

void make_data_parallel(optim::Optimizer& optimizer, const dist::DataParallelOptions& options) {
  dist::meet("data_parallel");
  optimizer.join(std::make_shared<dist::DataParallel>(options));
}

void make_sharded(const Variable& position) {
  enlist(position, std::make_shared<dist::DataParallel>(dist::DataParallelOptions()));
}

}  // namespace weft::detail
