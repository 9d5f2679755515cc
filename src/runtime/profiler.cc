#include <weft/profile.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <ostream>

#include "core/quote.h"
#include "plan/timeline.h"

namespace weft {

struct Profiler::State final : plan::Timeline {
  using Microseconds = std::chrono::duration<double, std::micro>;

  struct Event {
    const std::string* kernel;
    int thread;
    Microseconds start, duration;
  };

  void record(const std::string& kernel, int thread, Clock::time_point start,
              Clock::time_point end) override {
    constexpr std::size_t kMostEvents = 1'000'000;
    if (outer != nullptr) outer->record(kernel, thread, start, end);
    const std::scoped_lock lock(mutex);
    Kernel& total = totals.try_emplace(kernel, Kernel{kernel, 0, 0}).first->second;
    ++total.tasks;
    total.milliseconds += Microseconds(end - start).count() / 1000;
    if (events.size() < kMostEvents)
      events.push_back({&total.name, thread, start - opened, end - start});
  }

  Timeline* outer = innermost;
  Clock::time_point opened = Clock::now();
  std::mutex mutex;
  std::map<std::string, Kernel> totals;
  std::vector<Event> events;
};

Profiler::Profiler() : state_(std::make_unique<State>()) {
  plan::Timeline::innermost = state_.get();
  ++plan::Timeline::open_count;
}

// Profilers need not end in the order that they began.
Profiler::~Profiler() {
  --plan::Timeline::open_count;
  plan::Timeline** link = &plan::Timeline::innermost;
  while (*link != nullptr && *link != state_.get()) link = &static_cast<State*>(*link)->outer;
  if (*link != nullptr) *link = state_->outer;
}

std::vector<Profiler::Kernel> Profiler::kernels() const {
  const std::scoped_lock lock(state_->mutex);
  std::vector<Kernel> kernels =
      map_each(state_->totals, [](const auto& entry) { return entry.second; });
  std::ranges::stable_sort(kernels, std::greater(), &Kernel::milliseconds);
  return kernels;
}

std::string Profiler::chrome_trace() const {
  const std::scoped_lock lock(state_->mutex);
  return fmt::format(
      R"({{"traceEvents":[{}]}})", join(state_->events, ",\n", [](const State::Event& event) {
        return fmt::format(R"({{"name":{},"ph":"X","ts":{:.3f},"dur":{:.3f},"pid":0,"tid":{}}})",
                           json_quoted(*event.kernel), event.start.count(), event.duration.count(),
                           event.thread);
      }));
}

std::ostream& operator<<(std::ostream& out, const Profiler& profiler) {
  out << fmt::format("{:>10} {:>8}  kernel\n", "ms", "tasks");
  for (const auto& [name, tasks, milliseconds] : profiler.kernels())
    out << fmt::format("{:10.3f} {:8}  {}\n", milliseconds, tasks, name);
  return out;
}

}  // namespace weft
