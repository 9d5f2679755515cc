#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "backends/gpu/vulkan/commands.h"

namespace weft::gpu::vulkan {

/// Submissions share the commands, which keep their pipelines alive.
struct RecordedCommands final : Recording {
  std::shared_ptr<VkCommandBuffer_T> commands;
};

/// Makes command buffers that can be submitted again while they are still running. They have a pool
/// of their own, so that a long recording does not hold up the queue.
class Recorder {
 public:
  explicit Recorder(const Device& device) : device_(device), pool_(create_command_pool(device)) {}

  std::unique_ptr<Recording> record(const std::vector<Dispatch>& dispatches);

 private:
  VkCommandBuffer allocate();
  void free(VkCommandBuffer commands);

  const Device& device_;
  std::mutex mutex_;
  VkCommandPool pool_;
};

}  // namespace weft::gpu::vulkan
