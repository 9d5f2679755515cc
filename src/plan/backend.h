#pragma once

// All that the planner and the runtime know of a device.

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "passes/pipeline.h"
#include "plan/plan.h"

namespace weft::plan {

/// A plan, ready to run. Any number of threads may run it at once.
class Executable {
 public:
  virtual ~Executable() = default;

  /// The working memory of a run on this many threads.
  virtual std::int64_t memory_bytes(int threads) const = 0;
  /// `externals` has the first element of each input, and then of the room for each output.
  virtual void run(std::span<std::byte* const> externals, std::byte* memory, int threads) const = 0;

  /// The same, with memory from the pool and the default number of threads.
  void run(std::span<std::byte* const> externals) const;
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
  /// The cache that a slice of the batch should stay in; 0 for no regions.
  virtual std::int64_t cache_bytes() const { return 0; }
  /// Asked of each kernel but maps and reductions, which take any strides, before it has outputs.
  virtual Orders orders_for(const Kernel& /*kernel*/) const { return {}; }
  /// Whether it can run this matmul or convolution with the program and output that it has.
  virtual bool takes_epilogue(const Kernel& /*kernel*/) const { return false; }

  virtual std::unique_ptr<Executable> prepare(const Plan& plan) const = 0;
};

}  // namespace weft::plan
