#include "backends/host/executor.h"

#include <weft/device.h>

#include <algorithm>

#include "backends/host/thread_pool.h"
#include "core/memory.h"
#include "core/os.h"
#include "core/util.h"

namespace weft::host {
namespace {

using plan::Cut;
using Place = plan::Storage::Place;
using PrepareKernel = Runnable (*)(const plan::Kernel&);

/// Where a thread is in a run.
struct Cursor {
  std::span<std::byte* const> externals;
  std::byte* arena;
  std::byte* own_memory;
  std::byte* scratch;
  std::int64_t slice = 0;
  std::int64_t first_row = 0;
};

class Operand {
 public:
  Operand(const plan::View& view, const plan::Storage& storage)
      : place_(storage.place), position_(storage.position) {
    const auto element = static_cast<std::int64_t>(size_of(view.dtype));
    offset_ = view.layout.offset * element;
    if (view.cut == Cut::rows && place_ != Place::thread)
      per_row_ = view.layout.strides[0] * element;
    if (view.cut == Cut::partial) per_slice_ = view.bytes();
  }

  std::byte* address(const Cursor& at) const {
    std::byte* const base = place_ == Place::external
                                ? at.externals[position_]
                                : (place_ == Place::arena ? at.arena : at.own_memory) + position_;
    return base + (offset_ + (at.first_row * per_row_) + (at.slice * per_slice_));
  }

 private:
  Place place_;
  std::int64_t position_;
  std::int64_t offset_ = 0, per_row_ = 0, per_slice_ = 0;
};

struct BoundKernel : Runnable {
  void run_tasks(std::int64_t first, std::int64_t last, const Cursor& at) const {
    std::array<std::byte*, plan::kMaxOperands> addresses;
    std::ranges::transform(operands, addresses.begin(),
                           [&](const Operand& operand) { return operand.address(at); });
    for (Task task{first, addresses.data(), at.scratch}; task.index < last; ++task.index) run(task);
  }

  std::vector<Operand> operands = {};
};

/// A step as a number of independent jobs: a wave's tasks, or a region's slices.
struct Stage {
  struct Job {
    std::size_t kernel;
    std::int64_t task;
  };

  void run_job(std::int64_t index, Cursor at) const {
    if (!step.is_region())
      return kernels[jobs[index].kernel].run_tasks(jobs[index].task, jobs[index].task + 1, at);
    at.slice = index;
    at.first_row = step.first_row(index);
    const bool longer = step.first_row(index + 1) - at.first_row > step.batch / step.slices;
    for (const BoundKernel& kernel : longer ? longer_kernels : kernels)
      kernel.run_tasks(0, kernel.tasks, at);
  }

  std::int64_t job_count() const { return step.is_region() ? step.slices : std::ssize(jobs); }

  /// Without its kernels.
  plan::Step step;
  bool parallel = false;
  std::vector<BoundKernel> kernels = {};
  /// For a region's slices that have one row more.
  std::vector<BoundKernel> longer_kernels = {};
  std::vector<Job> jobs = {};
};

/// Interleaves the kernels' tasks, so that a thread's share is the same part of every kernel.
std::vector<Stage::Job> list_jobs(const std::vector<BoundKernel>& kernels) {
  std::vector<Stage::Job> jobs;
  for (std::size_t kernel = 0; kernel < kernels.size(); ++kernel) {
    for (std::int64_t task = 0; task < kernels[kernel].tasks; ++task)
      jobs.push_back({kernel, task});
  }
  std::ranges::stable_sort(jobs, {}, [&](const Stage::Job& job) {
    return (static_cast<double>(job.task) + 0.5) / static_cast<double>(kernels[job.kernel].tasks);
  });
  return jobs;
}

class HostExecutable final : public plan::Executable {
 public:
  HostExecutable(const plan::Plan& plan, PrepareKernel prepare_kernel)
      : arena_bytes_(plan.arena_bytes), thread_bytes_(plan.thread_bytes) {
    const auto bind = [&](const plan::Kernel& kernel) {
      BoundKernel bound{prepare_kernel(kernel)};
      kernel.for_each_view([&](const plan::View& view) {
        bound.operands.emplace_back(view, plan.storages[view.storage]);
      });
      scratch_bytes_ = std::max(scratch_bytes_, round_up(bound.scratch_bytes, os::kCacheLine));
      return bound;
    };
    for (const plan::Step& step : plan.steps) {
      Stage stage{{{}, step.batch, step.slices}};
      double cost = 0;
      for (const plan::Kernel& kernel : step.kernels) {
        cost += kernel.cost();
        const std::int64_t rows = step.is_region() ? step.batch / step.slices : 0;
        stage.kernels.push_back(bind(with_rows(kernel, rows)));
        if (rows * step.slices < step.batch)
          stage.longer_kernels.push_back(bind(with_rows(kernel, rows + 1)));
      }
      if (!step.is_region()) stage.jobs = list_jobs(stage.kernels);
      stage.parallel = cost >= 2 * plan::kWorthAThread;
      if (stage.parallel) most_jobs_ = std::max(most_jobs_, stage.job_count());
      stages_.push_back(std::move(stage));
    }
  }

  void run(std::span<std::byte* const> externals) const override {
    const auto threads = static_cast<int>(std::min<std::int64_t>(num_threads(), most_jobs_));
    const std::int64_t per_thread = thread_bytes_ + scratch_bytes_;
    const Block memory = allocate_block(arena_bytes_ + (threads * per_thread));
    const os::DefaultFloatMode float_mode;
    for (const Stage& stage : stages_) {
      parallel_for(stage.job_count(), stage.parallel ? threads : 1,
                   [&](std::int64_t job, int thread) {
                     std::byte* const own = memory.get() + arena_bytes_ + (thread * per_thread);
                     stage.run_job(job, {externals, memory.get(), own, own + thread_bytes_});
                   });
    }
  }

 private:
  std::vector<Stage> stages_;
  std::int64_t arena_bytes_;
  std::int64_t thread_bytes_;
  std::int64_t scratch_bytes_ = 0;
  std::int64_t most_jobs_ = 1;
};

}  // namespace

std::unique_ptr<plan::Executable> prepare(const plan::Plan& plan, PrepareKernel prepare_kernel) {
  return std::make_unique<HostExecutable>(plan, prepare_kernel);
}

}  // namespace weft::host
