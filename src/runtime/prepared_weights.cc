// What depends only on weights is computed again only when one of those has changed.

#include <algorithm>
#include <mutex>

#include "core/util.h"
#include "runtime/devices.h"

namespace weft::runtime {
namespace {

class WithPreparedWeights final : public plan::Executable {
 public:
  WithPreparedWeights(const plan::Backend& backend, const plan::SplitPlan& split)
      : preparation_(backend.prepare(*split.preparation)),
        rest_(backend.prepare(split.plan)),
        sources_(split.sources),
        result_bytes_(map_each(split.preparation->outputs,
                               [](const plan::Parameter& bytes) {
                                 return static_cast<std::size_t>(bytes.layout.numel());
                               })),
        inputs_(std::ssize(split.plan.inputs) - std::ssize(result_bytes_)) {}

  std::int64_t memory_bytes(int threads) const override { return rest_->memory_bytes(threads); }
  bool is_on_host() const override { return rest_->is_on_host(); }

  void run(std::span<const External> externals, std::byte* memory, int threads) const override {
    const std::shared_ptr<const Prepared> prepared = prepared_for(externals);
    std::vector<External> all(externals.begin(), externals.end());
    all.insert(all.begin() + inputs_, prepared->results.begin(), prepared->results.end());
    rest_->run(all, memory, threads);
  }

 private:
  struct Prepared {
    /// Those of the sources, with 0 for the caller's memory, which can change unseen.
    std::vector<std::uint64_t> versions;
    std::vector<Buffer> results;
  };

  std::shared_ptr<const Prepared> prepared_for(std::span<const External> externals) const {
    std::vector versions = map_each(sources_, [&](int input) {
      return externals[input].elements != nullptr ? externals[input].elements->version() : 0;
    });
    const std::scoped_lock lock(mutex_);
    if (latest_ && latest_->versions == versions && std::ranges::count(versions, 0) == 0)
      return latest_;
    latest_ = nullptr;
    const auto prepared = std::make_shared<Prepared>(
        Prepared{std::move(versions), map_each(result_bytes_, allocate_buffer)});
    std::vector operands = map_each(sources_, [&](int input) { return externals[input]; });
    append(operands, prepared->results);
    preparation_->run(operands);
    return latest_ = prepared;
  }

  std::unique_ptr<plan::Executable> preparation_, rest_;
  std::vector<int> sources_;
  std::vector<std::size_t> result_bytes_;
  std::ptrdiff_t inputs_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Prepared> latest_;
};

}  // namespace

std::unique_ptr<plan::Executable> prepare_on(const plan::Backend& backend,
                                             const ir::Function& function,
                                             const plan::Interface& interface) {
  // On the host, a call must neither lock nor allocate.
  if (backend.is_on_host() || interface.steady_inputs.empty())
    return backend.prepare(plan::make_plan(function, interface, backend));
  const plan::SplitPlan split = plan::make_split_plan(function, interface, backend);
  if (!split.preparation) return backend.prepare(split.plan);
  return std::make_unique<WithPreparedWeights>(backend, split);
}

}  // namespace weft::runtime
