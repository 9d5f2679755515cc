#pragma once

// Runs plans in the host's memory, for the back ends that compute there.

#include <cstdint>
#include <functional>
#include <memory>

#include "plan/backend.h"

namespace weft::host {

/// One piece of a kernel's work.
struct Task {
  std::int64_t index;
  /// The first element of each input, then of each output.
  std::byte* const* operands;
  /// Aligned to a cache line, and this task's alone.
  std::byte* scratch;
  /// In a region, where the slice starts along the leading axis.
  std::int64_t first_row;
  /// Whether the scratch is as the task before left it.
  bool follows;

  template <class T>
  T* operand(std::size_t number) const {
    return reinterpret_cast<T*>(operands[number]);
  }
};

/// A kernel ready to run. Its tasks are fixed by its shapes, and may run in any order or at once.
struct Runnable {
  std::function<void(const Task&)> run;
  std::int64_t tasks = 1;
  std::int64_t scratch_bytes = 0;
};

std::unique_ptr<plan::Executable> prepare(const plan::Plan& plan,
                                          Runnable (*prepare_kernel)(const plan::Kernel&));

}  // namespace weft::host
