#pragma once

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

  /// For the plans that this thread runs; mostly null.
  static inline thread_local Timeline* current = nullptr;
};

}  // namespace weft::plan
