// What depends only on weights is computed again only when one of those has changed, and is shared
// by all plans that need it.

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "core/os.h"
#include "core/util.h"
#include "ir/key.h"
#include "runtime/devices.h"

namespace weft::runtime {
namespace {

/// One preparation, and its results for the latest weights.
class Prepared {
 public:
  Prepared(const plan::Backend& backend, const plan::Draft& draft)
      : plan_(plan::plan_of(draft, backend)),
        executable_(backend.prepare(plan_)),
        operands_(draft.inputs.size() + draft.outputs.size()),
        versions_(draft.inputs.size()),
        results_(draft.outputs.size()) {}

  /// Returns the end of what it wrote to `results`.
  Buffer* fetch(std::span<const External> inputs, const std::vector<int>& sources,
                Buffer* results) {
    const std::scoped_lock lock(mutex_);
    for (std::size_t i = 0; i < sources.size(); ++i) {
      const External& source = inputs[sources[i]];
      // The caller's memory can change unseen.
      const std::uint64_t version = source.elements != nullptr ? source.elements->version() : 0;
      if (version != 0 && version == versions_[i]) continue;
      versions_[i] = version;
      is_current_ = false;
    }
    if (!is_current_) compute(inputs, sources);
    return std::ranges::copy(results_, results).out;
  }

 private:
  void compute(std::span<const External> inputs, const std::vector<int>& sources) {
    auto operand = operands_.begin();
    for (const int source : sources) *operand++ = inputs[source];
    for (std::size_t i = 0; i < results_.size(); ++i) {
      if (!has_holders(results_[i], 1))
        results_[i] = allocate_buffer(plan_.outputs[i].layout.numel());
      *operand++ = results_[i];
    }
    executable_->run(operands_);
    is_current_ = true;
  }

  const plan::Plan plan_;
  const std::unique_ptr<plan::Executable> executable_;
  std::mutex mutex_;
  std::vector<External> operands_;
  std::vector<std::uint64_t> versions_;
  std::vector<Buffer> results_;
  bool is_current_ = false;
};

/// Each lasts as long as some plan needs it.
class Registry {
 public:
  std::shared_ptr<Prepared> find_or_add(const plan::Backend& backend,
                                        const plan::Preparation& preparation,
                                        const plan::Interface& interface) {
    ir::Key origin;
    origin.add(&backend);
    origin.add(map_each(preparation.sources,
                        [&](int input) { return interface.steady_inputs.at(input); }));
    const std::string key = origin.bytes() + key_of(preparation.draft);
    std::unique_lock lock(mutex_);
    if (auto known = known_[key].lock()) return known;
    lock.unlock();
    const auto made = std::make_shared<Prepared>(backend, preparation.draft);
    lock.lock();
    known_[key] = made;
    if (known_.size() > 2 * size_after_sweep_) {
      std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
      size_after_sweep_ = known_.size();
    }
    return made;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<Prepared>> known_;
  std::size_t size_after_sweep_ = 0;
};

/// Objects in a run's own memory, since a call may not allocate.
template <class T>
struct Placed : std::span<T> {
  Placed(std::byte* memory, std::size_t count) : std::span<T>(reinterpret_cast<T*>(memory), count) {
    std::uninitialized_value_construct_n(this->data(), count);
  }
  Placed(const Placed&) = delete;
  Placed& operator=(const Placed&) = delete;
  ~Placed() { std::destroy_n(this->data(), this->size()); }
};

class WithPreparedWeights final : public plan::Executable {
 public:
  WithPreparedWeights(const plan::Backend& backend, const plan::SplitPlan& split,
                      const plan::Interface& interface)
      : rest_(backend.prepare(split.plan)) {
    static auto* const registry = new Registry;  // A user's static plans may outlive our statics.
    for (const plan::Preparation& each : split.preparations) {
      parts_.push_back({registry->find_or_add(backend, each, interface), each.sources});
      results_ += std::ssize(each.draft.outputs);
    }
    inputs_ = std::ssize(split.plan.inputs) - results_;
    const std::size_t operands = split.plan.inputs.size() + split.plan.outputs.size();
    own_bytes_ = round_up(
        static_cast<std::int64_t>((results_ * sizeof(Buffer)) + (operands * sizeof(External))),
        os::kCacheLine);
  }

  std::int64_t memory_bytes(int threads) const override {
    return own_bytes_ + rest_->memory_bytes(threads);
  }
  bool is_on_host() const override { return rest_->is_on_host(); }

  void run(std::span<const External> externals, std::byte* memory, int threads) const override {
    const Placed<Buffer> held(memory, results_);
    const Placed<External> all(memory + held.size_bytes(), externals.size() + results_);
    fetch(externals, held.data());
    auto next = std::copy_n(externals.begin(), inputs_, all.begin());
    next = std::copy(held.begin(), held.end(), next);
    std::copy(externals.begin() + inputs_, externals.end(), next);
    rest_->run(all, memory + own_bytes_, threads);
  }

  std::vector<Buffer> prepared_from(std::span<const External> inputs) const override {
    std::vector<Buffer> results(results_);
    fetch(inputs, results.data());
    return results;
  }

  const Executable& after_preparation() const override { return *rest_; }

 private:
  struct Part {
    std::shared_ptr<Prepared> prepared;
    std::vector<int> sources;
  };

  void fetch(std::span<const External> inputs, Buffer* results) const {
    for (const auto& [prepared, sources] : parts_)
      results = prepared->fetch(inputs, sources, results);
  }

  std::unique_ptr<plan::Executable> rest_;
  std::vector<Part> parts_;
  std::ptrdiff_t inputs_ = 0, results_ = 0;
  std::int64_t own_bytes_ = 0;
};

}  // namespace

std::unique_ptr<plan::Executable> prepare_on(const plan::Backend& backend,
                                             const ir::Function& function,
                                             const plan::Interface& interface) {
  if (interface.steady_inputs.empty() || !backend.target().optimizes)
    return backend.prepare(plan::make_plan(function, interface, backend));
  const plan::SplitPlan split = plan::make_split_plan(function, interface, backend);
  if (split.preparations.empty()) return backend.prepare(split.plan);
  return std::make_unique<WithPreparedWeights>(backend, split, interface);
}

}  // namespace weft::runtime
