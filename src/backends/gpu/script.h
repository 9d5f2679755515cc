#pragma once

// A plan as GPU work: the generated shaders and library calls for each of its kernels.

#include <weft/detail/function_ref.h>

#include <memory>

#include "backends/gpu/codegen/generate.h"
#include "backends/gpu/pipelines.h"
#include "plan/plan.h"

namespace weft::gpu {

/// A shader or a library call. The bases of its arguments are as a Shader's.
struct Action {
  Shader shader;
  PipelinePtr pipeline = nullptr;
  /// Its arguments are the shader's, which has no source.
  std::unique_ptr<LibraryCall> call = nullptr;
};

struct Script;

/// One kernel of the plan.
struct Job {
  plan::Kernel kernel;
  std::string name;
  /// They run in turn. For a loop, they are the copies of its first carries.
  std::vector<Action> actions = {};
  /// From the start of the script's memory.
  std::int64_t scratch_position = 0;
  /// A loop's, which works in the scratch memory.
  std::unique_ptr<Script> body = nullptr;
};

struct Script {
  /// What a script is written for. With no driver, it uses no library.
  struct Target {
    const std::string& device_name;
    const Capabilities& capabilities;
    Driver* driver = nullptr;
  };

  /// By default externals are aligned, and guarded if they have a donor.
  Script(const plan::Plan& plan, const Target& target, std::vector<StorageTraits> externals = {});

  /// Those of loops' bodies too.
  void for_each_action(detail::FunctionRef<void(Action&)> visit);

  std::vector<plan::Storage> storages;
  /// The jobs of a wave are independent.
  std::vector<std::vector<Job>> waves;
  /// The arena, and then the scratch memory.
  std::int64_t memory_bytes = 0;
  /// With loops unrolled.
  std::int64_t launches = 0;
  bool has_effects = false, can_fail = false;
};

}  // namespace weft::gpu
