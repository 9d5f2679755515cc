#pragma once

// The kernels that are the same for every back end on the host. Their operands are row-major.

#include "backends/host/executor.h"

namespace weft::host {

/// A plan or a loop, over plain addresses.
class Routine {
 public:
  virtual ~Routine() = default;
  virtual std::int64_t memory_bytes(int threads) const = 0;
  virtual void run(std::span<std::byte* const> operands, std::byte* memory, int threads) const = 0;
};

/// The memory that holds this many addresses.
std::int64_t room_for_addresses(std::size_t count);

Runnable prepare_check(const plan::Kernel& kernel);
Runnable prepare_callback(const plan::Kernel& kernel);
Runnable prepare_exchange(const plan::Kernel& kernel);

/// A Loop kernel. Its operands are the kernel's inputs and then its outputs.
std::unique_ptr<Routine> prepare_loop(const plan::Kernel& kernel, std::unique_ptr<Routine> body);

}  // namespace weft::host
