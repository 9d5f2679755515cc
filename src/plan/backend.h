#pragma once

// All that the planner and the runtime know of a device.

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/buffer.h"
#include "passes/pipeline.h"
#include "plan/plan.h"

namespace weft::plan {

/// A plan, ready to run. Any number of threads may run it at once.
class Executable {
 public:
  virtual ~Executable() = default;

  /// The host memory that a run on this many threads works in.
  virtual std::int64_t memory_bytes(int threads) const = 0;
  /// Whether all its kernels work in the host's memory.
  virtual bool is_on_host() const = 0;
  /// `externals` has each input, and then the room for each output. Outputs in the caller's memory
  /// are complete when it returns; buffers may still be being computed.
  virtual void run(std::span<const External> externals, std::byte* memory, int threads) const = 0;

  /// For a caller that must neither lock nor allocate: what it prepares from the steady inputs,
  /// and the executable that takes those buffers after the other inputs.
  virtual std::vector<Buffer> prepared_from(std::span<const External> /*inputs*/) const {
    return {};
  }
  virtual const Executable& after_preparation() const { return *this; }

  /// The same as `run`, with memory from the pool and the default number of threads.
  void run(std::span<const External> externals, std::int64_t least_bytes = 0) const;
};

/// The memory orders that a kernel needs. The planner copies an input that is not dense in its own.
struct Orders {
  /// An input that has none may have any strides.
  std::vector<std::optional<AxisOrder>> inputs;
  /// Row-major if there is none.
  std::optional<AxisOrder> output;
};

class Backend {
 public:
  virtual ~Backend() = default;

  /// Its address identifies the device.
  virtual const std::string& name() const = 0;
  virtual std::string features() const = 0;
  virtual passes::Target target() const = 0;
  /// Whether it computes in the host's memory, and has finished when a run returns.
  virtual bool is_on_host() const { return true; }
  /// The cache that a slice of the batch should stay in; 0 for no regions.
  virtual std::int64_t cache_bytes() const { return 0; }
  /// Asked of each kernel but maps and reductions, which take any strides, before it has outputs.
  virtual Orders orders_for(const Kernel& /*kernel*/) const { return {}; }
  /// Asked first, of each matmul and convolution. Steady weights are packed only once.
  virtual Packing packing_for(const Kernel& /*product*/, bool /*has_steady_weights*/) const {
    return {};
  }
  /// Whether a convolution is to get its padding from a copy. It has no outputs yet.
  virtual bool pads_separately(const Kernel& /*conv*/) const { return false; }
  /// Whether it can run this matmul or convolution with the program and output that it has.
  virtual bool takes_epilogue(const Kernel& /*kernel*/) const { return false; }
  /// Asked of each convolution that Winograd's separate stages could compute.
  virtual bool wants_winograd(const Kernel& /*conv*/) const { return false; }

  virtual std::unique_ptr<Executable> prepare(const Plan& plan) const = 0;
  /// Waits for all runs so far, and reports what went wrong in this thread's.
  virtual void synchronize() const {}
  virtual void release_caches() const {}
};

}  // namespace weft::plan
