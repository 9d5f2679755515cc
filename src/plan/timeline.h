#pragma once

#include <atomic>
#include <chrono>
#include <string>

namespace weft::plan {

/// Where a back end reports its kernels' times while a profiler is open.
class Timeline {
 public:
  using Clock = std::chrono::steady_clock;

  virtual ~Timeline() = default;
  /// Any thread may call this.
  virtual void record(const std::string& kernel, int thread, Clock::time_point start,
                      Clock::time_point end) = 0;

  /// For the plans that this thread runs; mostly null. In a plug-in, a thread's first touch of a
  /// thread-local variable allocates, which a runner must not.
  static Timeline* current() { return open_count > 0 ? innermost : nullptr; }

  static inline thread_local Timeline* innermost = nullptr;
  /// On all threads.
  static inline std::atomic<int> open_count = 0;
};

}  // namespace weft::plan
