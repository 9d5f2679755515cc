#include "backends/gpu/script.h"

#include <algorithm>

#include "backends/gpu/library.h"
#include "core/error.h"
#include "core/util.h"

namespace weft::gpu {
namespace {

using plan::Kernel;
using plan::View;

void check_dtypes(const Kernel& kernel, const Script::Target& target) {
  bool uses_f64 =
      std::ranges::count(kernel.program.code, DType::f64, &plan::Instruction::dtype) > 0;
  kernel.for_each_view([&](const View& view) { uses_f64 = uses_f64 || view.dtype == DType::f64; });
  if (uses_f64 && !target.capabilities.has_f64)
    fail(target.device_name, "this device has no f64, which \"{}\" needs", profile_name(kernel));
}

void take_shaders(Routine& routine, Job& job) {
  for (Shader& shader : std::exchange(routine.shaders, {}))
    job.actions.push_back({std::move(shader)});
}

/// Returns the scratch memory that it needs.
std::int64_t write_loop(Job& job, Routine& routine, const Script::Target& target) {
  const Kernel& kernel = job.kernel;
  const auto& loop = std::get<plan::Loop>(kernel.op);
  // Each carry lives in its output from the start.
  for (int i = 0; i < loop.carries; ++i) {
    if (kernel.outputs[i].bytes() > 0)
      routine.generate(plan::copy_kernel(kernel.inputs[i], kernel.outputs[i]));
  }
  take_shaders(routine, job);
  std::vector<StorageTraits> operands;
  kernel.for_each_view([&](const View& view) {
    const bool is_carry = std::ssize(operands) < loop.carries;
    const View& place = is_carry ? kernel.outputs[operands.size()] : view;
    operands.push_back(
        {routine.is_aligned(place) && bytes_in_row(kernel, operands.size()) % kVectorBytes == 0,
         routine.is_guarded(place)});
  });
  job.body = std::make_unique<Script>(*loop.body, target, std::move(operands));
  return job.body->memory_bytes;
}

std::int64_t write_job(Job& job, const std::vector<StorageTraits>& traits,
                       const Script::Target& target) {
  check_dtypes(job.kernel, target);
  Routine routine(target.capabilities, traits);
  if (ir::is<ir::Callback, plan::Exchange>(job.kernel.op)) return 0;
  if (ir::is<plan::Loop>(job.kernel.op)) return write_loop(job, routine, target);
  std::optional<Action> call = target.driver != nullptr
                                   ? give_to_library(job.kernel, routine, *target.driver)
                                   : std::nullopt;
  if (call) {
    job.actions.push_back(*std::move(call));
    job.name += " by library";
  } else {
    routine.generate(job.kernel);
  }
  take_shaders(routine, job);
  return routine.scratch_bytes;
}

}  // namespace

Script::Script(const plan::Plan& plan, const Target& target, std::vector<StorageTraits> externals)
    : storages(plan.storages) {
  const std::vector<StorageTraits> traits = map_each(storages, [&](const plan::Storage& storage) {
    if (storage.is_external() && !externals.empty()) return externals[storage.position];
    return StorageTraits{.guarded = storage.donor != plan::kNoStorage};
  });
  const std::int64_t arena_end = memory_bytes = round_up(plan.arena_bytes, kScratchAlignment);
  for (const plan::Step& step : plan.steps) {
    std::int64_t end = arena_end;
    std::vector<Job>& wave = waves.emplace_back();
    for (const Kernel& kernel : step.kernels) {
      Job& job = wave.emplace_back(
          Job{.kernel = kernel, .name = profile_name(kernel), .scratch_position = end});
      end += round_up(write_job(job, traits, target), kScratchAlignment);
      launches += std::ssize(job.actions) +
                  (job.body ? job.body->launches * std::get<plan::Loop>(kernel.op).steps : 0);
      has_effects = has_effects || kernel.has_effects();
      can_fail = can_fail || kernel.can_fail();
    }
    memory_bytes = std::max(memory_bytes, end);
  }
}

void Script::for_each_action(detail::FunctionRef<void(Action&)> visit) {
  for (std::vector<Job>& wave : waves) {
    for (Job& job : wave) {
      for (Action& action : job.actions) visit(action);
      if (job.body) job.body->for_each_action(visit);
    }
  }
}

}  // namespace weft::gpu
