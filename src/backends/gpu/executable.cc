#include "backends/gpu/executable.h"

#include <weft/ops/create.h>

#include <algorithm>
#include <list>

#include "backends/gpu/binding.h"
#include "core/util.h"
#include "plan/timeline.h"

namespace weft::gpu {
namespace {

using Slots = std::span<const std::uint64_t>;
/// They stay on the host, under the address that the plan has for them.
using Tickets = std::map<Address, Exchanges::Ticket>;

std::size_t table_bytes(const Signature& signature, const Batch& batch) {
  return (signature.input_words + batch.words.size()) * sizeof(std::uint64_t);
}

/// Recordings of one batch, by the addresses that its library calls have. Recording costs several
/// runs, so it waits until the same addresses come a second time.
class Recordings {
 public:
  /// Null if the launches are to be run directly.
  const Recording* find(const Batch& batch, Address words, Slots slots, Device& device) {
    constexpr std::size_t kMostKept = 8;
    const std::vector key =
        map_each(batch.library_words, [&](const Relative& word) { return word.in(slots); });
    const auto known = std::ranges::find(entries_, key, &Entry::addresses);
    if (known == entries_.end()) {
      if (entries_.size() == kMostKept) entries_.pop_back();
      entries_.push_front({key});
      return nullptr;
    }
    entries_.splice(entries_.begin(), entries_, known);
    if (!known->recording) known->recording = device.driver->record(batch.launches(words, slots));
    return known->recording.get();
  }

 private:
  struct Entry {
    std::vector<Address> addresses;
    std::unique_ptr<Recording> recording = nullptr;
  };

  /// The last used first.
  std::list<Entry> entries_;
};

class GpuExecutable final : public plan::Executable {
 public:
  GpuExecutable(Device& device, const plan::Plan& plan)
      : device_(device),
        signature_(plan),
        script_(std::make_shared<Script>(
            plan,
            Script::Target{device.name, device.driver->capabilities(), device.driver.get()})) {
    load_pipelines();
    if (script_->has_effects || script_->launches > kLongestBatch) return;
    for_each_batch(*script_, signature_.parameters.size(),
                   [&](Batch& batch, const Interruption*) { whole_ = std::move(batch); });
    table_ = device.pool.take(table_bytes(signature_, *whole_));
  }

  GpuExecutable(const GpuExecutable&) = delete;
  GpuExecutable& operator=(const GpuExecutable&) = delete;

  ~GpuExecutable() override {
    device_.pipelines.retire(std::move(recordings_));
    device_.pipelines.retire(std::move(script_));
  }

  std::int64_t memory_bytes(int /*threads*/) const override { return 0; }
  bool is_on_host() const override { return false; }

  void run(std::span<const External> externals, std::byte* /*memory*/,
           int /*threads*/) const override {
    Binding binding(device_, signature_, *script_, externals);
    if (whole_ && plan::Timeline::current() == nullptr) {
      replay(binding);
    } else {
      Tickets tickets;
      for_each_batch(*script_, externals.size(), [&](Batch& batch, const Interruption* then) {
        run_once(binding, batch, then, tickets);
      });
    }
    binding.deliver();
  }

 private:
  void load_pipelines() {
    std::vector<const Shader*> shaders;
    script_->for_each_action([&](Action& action) {
      if (!action.call) shaders.push_back(&action.shader);
    });
    const std::vector<PipelinePtr> pipelines = device_.pipelines.load(shaders);
    auto next = pipelines.begin();
    script_->for_each_action([&](Action& action) {
      if (!action.call) action.pipeline = *next++;
      action.shader.source = std::string();
    });
  }

  /// Returns where the batch's words are.
  Address upload_table(Address table, const Binding& binding, const Batch& batch,
                       Slots slots) const {
    std::vector<std::uint64_t> words = binding.input_words();
    words.reserve(words.size() + batch.words.size());
    for (const Relative& word : batch.words) words.push_back(word.in(slots));
    if (!words.empty()) device_.driver->upload(table, std::as_bytes(std::span(words)));
    return table + (signature_.input_words * sizeof(std::uint64_t));
  }

  void replay(Binding& binding) const {
    if (whole_->entries.empty()) return;
    const Slots slots = binding.slots_for(*table_);
    const std::scoped_lock lock(table_mutex_);
    const Address words = upload_table(*table_, binding, *whole_, slots);
    if (const Recording* recording = recordings_->find(*whole_, words, slots, device_)) {
      device_.driver->replay(*recording);
    } else {
      device_.driver->run(whole_->launches(words, slots));
    }
  }

  void run_once(Binding& binding, const Batch& batch, const Interruption* then,
                Tickets& tickets) const {
    const DeviceBlock table = device_.pool.take(table_bytes(signature_, batch));
    const Slots slots = binding.slots_for(*table);
    const std::vector<Launch> launches =
        batch.launches(upload_table(*table, binding, batch, slots), slots);
    if (!launches.empty() && plan::Timeline::current() != nullptr) {
      report_times(batch, launches);
    } else if (!launches.empty()) {
      device_.driver->run(launches);
    }
    if (then != nullptr)
      run_on_host(then->kernel, then->input.in(slots), then->output.in(slots), tickets);
  }

  void run_on_host(const plan::Kernel& kernel, Address input, Address output,
                   Tickets& tickets) const {
    const auto* exchange = std::get_if<plan::Exchange>(&kernel.op);
    if (exchange == nullptr) {
      call_back(kernel, input);
    } else if (exchange->half == plan::Exchange::start) {
      tickets[output] = device_.exchanges.start(kernel, input);
    } else {
      device_.exchanges.finish(kernel, tickets.at(input), output);
    }
  }

  void report_times(const Batch& batch, const std::vector<Launch>& launches) const {
    using Clock = plan::Timeline::Clock;
    Clock::time_point start = Clock::now();
    const std::vector<double> seconds = device_.driver->time(launches);
    for (std::size_t i = 0; i < seconds.size(); ++i) {
      const auto end = start + std::chrono::duration_cast<Clock::duration>(
                                   std::chrono::duration<double>(seconds[i]));
      plan::Timeline::current()->record(batch.entries[i].job->name, 0, std::exchange(start, end),
                                        end);
    }
  }

  void call_back(const plan::Kernel& kernel, Address address) const {
    const plan::View& x = kernel.inputs[0];
    std::vector<std::byte> elements(x.bytes());
    if (!elements.empty()) device_.driver->download(elements, address);
    device_.faults.report_to_this_thread();
    (*std::get<ir::Callback>(kernel.op).fn)(from_bytes(elements, x.shape(), x.dtype));
  }

  Device& device_;
  Signature signature_;
  std::shared_ptr<Script> script_;
  /// None if the script takes several batches.
  std::optional<Batch> whole_;
  DeviceBlock table_;
  /// Held from the table's upload until its readers are queued. It guards the recordings too.
  mutable std::mutex table_mutex_;
  std::shared_ptr<Recordings> recordings_ = std::make_shared<Recordings>();
};

}  // namespace

std::unique_ptr<plan::Executable> prepare(Device& device, const plan::Plan& plan) {
  return std::make_unique<GpuExecutable>(device, plan);
}

}  // namespace weft::gpu
