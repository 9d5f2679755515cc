#include "backends/host/executor.h"

#include <algorithm>

#include "backends/host/control.h"
#include "backends/host/thread_pool.h"
#include "core/error.h"
#include "core/os.h"
#include "core/util.h"
#include "plan/timeline.h"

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
  plan::Timeline* timeline;
  int thread;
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
  void run_tasks(std::int64_t first, std::int64_t last, const Cursor& at, bool follows) const {
    std::array<std::byte*, plan::kMaxOperands> addresses;
    std::ranges::transform(operands, addresses.begin(),
                           [&](const Operand& operand) { return operand.address(at); });
    const auto start =
        at.timeline != nullptr ? plan::Timeline::Clock::now() : plan::Timeline::Clock::time_point();
    for (Task task{first, addresses.data(), at.scratch, at.first_row, follows}; task.index < last;
         ++task.index, task.follows = true)
      run(task);
    if (at.timeline != nullptr)
      at.timeline->record(name, at.thread, start, plan::Timeline::Clock::now());
  }

  std::vector<Operand> operands = {};
  std::string name = {};
};

/// A step as a number of independent jobs: a wave's tasks, or a region's slices.
struct Stage {
  struct Job {
    std::size_t kernel;
    std::int64_t task;
  };

  void run_job(std::int64_t index, Cursor at, bool follows) const {
    if (!step.is_region()) {
      const auto [kernel, task] = jobs[index];
      return kernels[kernel].run_tasks(task, task + 1, at,
                                       follows && jobs[index - 1].kernel == kernel);
    }
    at.slice = index;
    at.first_row = step.first_row(index);
    const bool longer = step.first_row(index + 1) - at.first_row > step.batch / step.slices;
    for (const BoundKernel& kernel : longer ? longer_kernels : kernels)
      kernel.run_tasks(0, kernel.tasks, at, false);
  }

  std::int64_t job_count() const { return step.is_region() ? step.slices : std::ssize(jobs); }

  /// Without its kernels.
  plan::Step step;
  bool parallel = false;
  std::vector<BoundKernel> kernels = {};
  /// For a region's slices that have one row more.
  std::vector<BoundKernel> longer_kernels = {};
  std::vector<Job> jobs = {};
  /// A loop is a stage by itself, so that its body can use the threads.
  std::unique_ptr<Routine> loop = nullptr;
  std::vector<Operand> loop_operands = {};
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

std::vector<Operand> operands_of(const plan::Kernel& kernel, const plan::Plan& plan) {
  std::vector<Operand> operands;
  kernel.for_each_view(
      [&](const plan::View& view) { operands.emplace_back(view, plan.storages[view.storage]); });
  return operands;
}

/// A variable's copy into its own next value, which does nothing unless a snapshot holds the old.
bool is_seldom_needed(const plan::Kernel& kernel, const plan::Plan& plan) {
  return kernel.is_copy() &&
         plan.storages[kernel.outputs[0].storage].donor == kernel.inputs[0].storage;
}

class PlanRoutine final : public Routine {
 public:
  PlanRoutine(const plan::Plan& plan, PrepareKernel prepare_kernel)
      : prepare_kernel_(prepare_kernel),
        arena_bytes_(plan.arena_bytes),
        thread_bytes_(plan.thread_bytes) {
    for (const plan::Step& step : plan.steps) {
      std::vector<const plan::Kernel*> together;
      for (const plan::Kernel& kernel : step.kernels) {
        if (ir::is<plan::Loop>(kernel.op)) {
          add_loop(kernel, plan);
        } else if (kernel.has_effects()) {
          if (const auto* exchange = std::get_if<plan::Exchange>(&kernel.op))
            transport_ = exchange->collective.transport;
          add_stage({&kernel}, step, plan);  // Its one task then runs on the caller's thread.
        } else {
          together.push_back(&kernel);
        }
      }
      if (!together.empty()) add_stage(together, step, plan);
    }
  }

  std::int64_t memory_bytes(int threads) const override {
    std::int64_t working =
        std::min<std::int64_t>(threads, most_jobs_) * (thread_bytes_ + scratch_bytes_);
    for (const std::size_t index : loop_stages_)
      working = std::max(working, room_for_addresses(stages_[index].loop_operands.size()) +
                                      stages_[index].loop->memory_bytes(threads));
    return arena_bytes_ + working;
  }

  void run(std::span<std::byte* const> externals, std::byte* memory, int threads) const override {
    const os::DefaultFloatMode float_mode;
    plan::Timeline* const timeline = plan::Timeline::current();
    const auto cursor = [&](int thread) {
      std::byte* const own = memory + arena_bytes_ + (thread * (thread_bytes_ + scratch_bytes_));
      return Cursor{externals, memory, own, own + thread_bytes_, timeline, thread};
    };
    for (const Stage& stage : stages_) {
      if (transport_ != nullptr) transport_->poll();
      if (stage.loop) {
        run_loop(stage, cursor(0), threads);
        continue;
      }
      const auto run_job = [&](std::int64_t job, int thread, bool follows) {
        stage.run_job(job, cursor(thread), follows);
      };
      if (stage.parallel) {
        parallel_for(stage.job_count(), threads, run_job);
      } else {
        for (std::int64_t job = 0; job < stage.job_count(); ++job) run_job(job, 0, job > 0);
      }
    }
  }

 private:
  static void run_loop(const Stage& stage, const Cursor& at, int threads) {
    const std::span addresses(reinterpret_cast<std::byte**>(at.own_memory),
                              stage.loop_operands.size());
    std::ranges::transform(stage.loop_operands, addresses.begin(),
                           [&](const Operand& operand) { return operand.address(at); });
    stage.loop->run(addresses, at.own_memory + room_for_addresses(addresses.size()), threads);
  }

  /// `rows` is for a region.
  BoundKernel bind(const plan::Kernel& whole, std::int64_t rows, const plan::Plan& plan) {
    const plan::Kernel kernel = with_rows(whole, rows);
    const PrepareKernel prepare = ir::is<ir::Check>(kernel.op)        ? prepare_check
                                  : ir::is<ir::Callback>(kernel.op)   ? prepare_callback
                                  : ir::is<plan::Exchange>(kernel.op) ? prepare_exchange
                                                                      : prepare_kernel_;
    BoundKernel bound{prepare(kernel), operands_of(kernel, plan), profile_name(whole)};
    scratch_bytes_ = std::max(scratch_bytes_, round_up(bound.scratch_bytes, os::kCacheLine));
    return bound;
  }

  void add_stage(const std::vector<const plan::Kernel*>& kernels, const plan::Step& step,
                 const plan::Plan& plan) {
    Stage stage{{{}, step.batch, step.slices}};
    const std::int64_t rows = step.is_region() ? step.batch / step.slices : 0;
    double cost = 0;
    for (const plan::Kernel* kernel : kernels) {
      if (!is_seldom_needed(*kernel, plan)) cost += kernel->cost();
      stage.kernels.push_back(bind(*kernel, rows, plan));
      if (rows * step.slices < step.batch)
        stage.longer_kernels.push_back(bind(*kernel, rows + 1, plan));
    }
    if (!step.is_region()) stage.jobs = list_jobs(stage.kernels);
    stage.parallel = cost >= 2 * plan::kWorthAThread;
    if (stage.parallel) most_jobs_ = std::max(most_jobs_, stage.job_count());
    stages_.push_back(std::move(stage));
  }

  void add_loop(const plan::Kernel& kernel, const plan::Plan& plan) {
    auto body =
        std::make_unique<PlanRoutine>(*std::get<plan::Loop>(kernel.op).body, prepare_kernel_);
    loop_stages_.push_back(stages_.size());
    stages_.push_back({.step = {},
                       .loop = prepare_loop(kernel, std::move(body)),
                       .loop_operands = operands_of(kernel, plan)});
  }

  PrepareKernel prepare_kernel_;
  /// Null if there is no exchange. Messages move only while it is called.
  detail::Transport* transport_ = nullptr;
  std::vector<Stage> stages_;
  std::vector<std::size_t> loop_stages_;
  std::int64_t arena_bytes_;
  std::int64_t thread_bytes_;
  std::int64_t scratch_bytes_ = 0;
  std::int64_t most_jobs_ = 1;
};

/// Brings the externals to the host, and runs the plan there.
class HostExecutable final : public plan::Executable {
 public:
  HostExecutable(const plan::Plan& plan, PrepareKernel prepare_kernel)
      : routine_(plan, prepare_kernel),
        inputs_(plan.inputs.size()),
        addresses_bytes_(room_for_addresses(plan.inputs.size() + plan.outputs.size())) {}

  std::int64_t memory_bytes(int threads) const override {
    return addresses_bytes_ + routine_.memory_bytes(threads);
  }

  bool is_on_host() const override { return true; }

  void run(std::span<const External> externals, std::byte* memory, int threads) const override {
    const std::span addresses(reinterpret_cast<std::byte**>(memory), externals.size());
    for (std::size_t i = 0; i < externals.size(); ++i) {
      addresses[i] = i < inputs_ ? const_cast<std::byte*>(externals[i].read_on_host())
                                 : externals[i].write_on_host();
    }
    routine_.run(addresses, memory + addresses_bytes_, threads);
  }

 private:
  PlanRoutine routine_;
  std::size_t inputs_;
  std::int64_t addresses_bytes_;
};

}  // namespace

std::unique_ptr<plan::Executable> prepare(const plan::Plan& plan, PrepareKernel prepare_kernel) {
  return std::make_unique<HostExecutable>(plan, prepare_kernel);
}

}  // namespace weft::host
