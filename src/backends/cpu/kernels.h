#pragma once

// The CPU's kernels. Each takes the operand layouts that backend.cc asks for, and uses the SIMD
// target that is current when it is prepared.

#include <algorithm>
#include <cstdint>

#include "backends/host/arithmetic.h"
#include "backends/host/executor.h"
#include "core/os.h"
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

// For f32, f64, i32 and i64; a scatter that does not add takes any.
Runnable prepare_reduce(const Kernel& kernel);
Runnable prepare_cumulate(const Kernel& kernel);
Runnable prepare_sort(const Kernel& kernel);
Runnable prepare_matmul(const Kernel& kernel);
Runnable prepare_conv(const Kernel& kernel);
Runnable prepare_scatter(const Kernel& kernel);

// For f32.
Runnable prepare_pooling(const Kernel& kernel);
Runnable prepare_rows(const Kernel& kernel);
Runnable prepare_attention(const Kernel& kernel);
Runnable prepare_attention_grad(const Kernel& kernel);
Runnable prepare_recurrence(const Kernel& kernel);
Runnable prepare_pack(const Kernel& kernel);
Runnable prepare_winograd(const Kernel& kernel);
Runnable prepare_winograd_grad(const Kernel& kernel);
Runnable prepare_sliding_window(const Kernel& kernel);
Runnable prepare_planar(const Kernel& kernel);
Runnable prepare_few_rows(const Kernel& kernel);

/// Which algorithm a product gets.
plan::Packing choose_packing(const Kernel& product, bool has_steady_weights);

/// Whether a convolution is f32, with one channel and one filter in each group. Its vectors then
/// run along the channels of all three tensors.
bool is_depthwise(const Kernel& kernel);
/// Whether it is also one of the few kinds that nearly all networks use.
bool suits_sliding_window(const Kernel& kernel);
/// Whether a plain f32 convolution has few filters, and row-major images that fill a vector.
bool suits_planar_conv(const Kernel& kernel);
/// Whether a matmul has a few f32 rows, and weights that it can read where they lie.
bool has_few_rows(const Kernel& kernel);
/// Whether it is a max pool that halves row-major f32 images.
bool suits_planar_pool(const Kernel& kernel);

/// For a kernel that is a class, whose call operator runs a task.
Runnable runnable_of(const auto& work) { return {work, work.tasks(), work.scratch_bytes()}; }

/// Calls `visit` with a value of the C++ type of f32, f64, i32 or i64.
template <class Visit>
decltype(auto) visit_wide(DType dtype, const Visit& visit) {
  if (dtype == DType::f32) return visit(float{});
  if (dtype == DType::f64) return visit(double{});
  return dtype == DType::i32 ? visit(std::int32_t{}) : visit(int64_t{});
}

using host::Wrapping;

/// A row-major tensor as [outer, size, inner], around one of its axes.
struct Around {
  Around(const Layout& whole, int axis)
      : outer(whole.axes(0, axis).numel()),
        size(whole.shape[axis]),
        inner(whole.axes(axis + 1, whole.rank()).numel()) {}

  int64_t outer, size, inner;
};

/// Fewer would not repay transposing the keys of attention.
inline constexpr int64_t kQueriesToTurnKeys = 8;

/// The floats in a cache line.
inline constexpr int64_t kLine = os::kCacheLine / sizeof(float);

/// At least this many floats. Rows that lie so far apart spread over all the sets of a cache.
inline int64_t odd_lines(int64_t count) { return (ceil_div(count, kLine) | 1) * kLine; }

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

  int64_t longest() const { return std::min(ceil_div(units, tasks) * unit, count); }

  int64_t count, unit, units, tasks;
};

/// The number of tasks that a kernel is worth: a power of two, which divides evenly among the usual
/// numbers of cores, or 1 for a region's slice, which stays on one thread.
int64_t tasks_for(const Kernel& kernel);

}  // namespace weft::cpu
