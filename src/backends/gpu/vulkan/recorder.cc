#include "backends/gpu/vulkan/recorder.h"

namespace weft::gpu::vulkan {

std::unique_ptr<Recording> Recorder::record(const std::vector<Dispatch>& dispatches) {
  auto recording = std::make_unique<RecordedCommands>();
  recording->commands.reset(
      allocate(), [this, kept = dispatches](VkCommandBuffer commands) { free(commands); });
  VkCommandBuffer commands = recording->commands.get();
  const std::lock_guard lock(mutex_);
  begin_commands(device_, commands, VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
  write_dispatches(device_, commands, dispatches);
  device_.check(device_.vkEndCommandBuffer(commands), "record commands");
  return recording;
}

VkCommandBuffer Recorder::allocate() {
  const std::lock_guard lock(mutex_);
  return allocate_commands(device_, pool_);
}

void Recorder::free(VkCommandBuffer commands) {
  const std::lock_guard lock(mutex_);
  device_.vkFreeCommandBuffers(device_.handle, pool_, 1, &commands);
}

}  // namespace weft::gpu::vulkan
