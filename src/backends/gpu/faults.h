#pragma once

// A kernel that meets a bad index cannot throw. It sets a flag, after which no kernel writes a
// variable, and leaves a report for the next read. Each thread has a flag of its own.

#include <atomic>
#include <exception>
#include <memory>
#include <mutex>

#include "backends/gpu/codegen/generate.h"
#include "backends/gpu/pool.h"

namespace weft::gpu {

class FaultWatch;

/// A thread's calls, from one reported fault up to the next.
struct Period {
  FaultWatch* watch;
  /// What is in doubt from this call on is void, for this reason.
  std::atomic<std::uint64_t> first_bad_call = UINT64_MAX;
  std::exception_ptr error;
};

/// The latest call behind a value that might have met a fault or been stopped by one.
struct Doubt {
  std::shared_ptr<Period> period;
  std::uint64_t call = 0;

  /// Throws if the value is known to be void.
  void check() const;
};

class FaultWatch {
 public:
  FaultWatch(Driver& driver, Pool& pool);

  Address flag() const { return *flag_; }
  Address report() const { return report_.address; }

  Doubt begin_call();
  /// Makes void what a new report says is, and leaves the report for the thread that it is for.
  void peek();
  /// The same, but returns the error, if any, and lets later calls run.
  std::exception_ptr collect();

 private:
  void read_report();
  void clear();

  Driver& driver_;
  DeviceBlock flag_;
  Allocation report_;
  std::mutex mutex_;
  std::shared_ptr<Period> period_;
};

/// The watches of one device. One that a thread leaves behind serves the next.
class Faults {
 public:
  Faults(Driver& driver, Pool& pool) : driver_(driver), pool_(pool) {}

  FaultWatch& of_this_thread();
  /// Throws the fault that this thread's finished calls have met, if any.
  void report_to_this_thread();

 private:
  Driver& driver_;
  Pool& pool_;
  std::mutex mutex_;
  std::vector<FaultWatch*> idle_;
};

}  // namespace weft::gpu
