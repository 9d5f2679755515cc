#pragma once

// The CPU's kernels. Each takes the operand layouts that backend.cc asks for, and uses the SIMD
// target that is current when it is prepared.

#include <algorithm>
#include <cstdint>

#include "backends/host/executor.h"
#include "core/util.h"
#include "plan/kernel.h"

namespace weft::cpu {

using host::Runnable;
using host::Task;
using plan::Kernel;
using std::int64_t;

// For every dtype.
Runnable prepare_map(const Kernel& kernel);
Runnable prepare_gather(const Kernel& kernel);
Runnable prepare_iota(const Kernel& kernel);

// For f32.
Runnable prepare_reduce(const Kernel& kernel);
Runnable prepare_matmul(const Kernel& kernel);
Runnable prepare_conv(const Kernel& kernel);
Runnable prepare_pooling(const Kernel& kernel);
Runnable prepare_scatter_add(const Kernel& kernel);
Runnable prepare_cross_entropy(const Kernel& kernel);

struct Range {
  int64_t begin, end;
  int64_t size() const { return end - begin; }
};

/// Shares out `count` items among tasks, in whole multiples of `unit`.
struct Split {
  Split(int64_t item_count, int64_t wanted_tasks, int64_t unit_size = 1)
      : count(item_count),
        unit(unit_size),
        units(ceil_div(count, unit)),
        tasks(std::clamp<int64_t>(wanted_tasks, 1, units)) {}

  Range operator[](int64_t task) const {
    if (tasks == 1) return {0, count};
    return {units * task / tasks * unit, std::min(units * (task + 1) / tasks * unit, count)};
  }

  int64_t count, unit, units, tasks;
};

/// The number of tasks that a kernel is worth: a power of two, which divides evenly among the usual
/// numbers of cores, or 1 for a region's slice, which stays on one thread.
int64_t tasks_for(const Kernel& kernel);

}  // namespace weft::cpu
