#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "backends/gpu/codegen/generate.h"

namespace weft::gpu {

using PipelinePtr = std::shared_ptr<const Pipeline>;

/// The kernels that a device has loaded, by their source.
class Pipelines {
 public:
  explicit Pipelines(Driver& driver) : driver_(driver) {}

  /// Those that are new are compiled, or read from the disk's cache, on all threads.
  std::vector<PipelinePtr> load(const std::vector<const Shader*>& shaders);
  /// Destroys an object of the driver's at the next load or release. A plan may be dropped as the
  /// process exits, when the driver's library has already shut down.
  void retire(std::shared_ptr<const void> object);
  void release_unused();

 private:
  Driver& driver_;
  std::mutex mutex_;
  std::unordered_map<std::string, PipelinePtr> loaded_;
  std::vector<std::shared_ptr<const void>> retired_;
  std::size_t in_use_at_last_release_ = 0;
};

}  // namespace weft::gpu
