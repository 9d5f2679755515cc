#pragma once

// Every operation ends in a barrier, so none needs to know what the queue was given before it.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "backends/gpu/driver.h"
#include "backends/gpu/vulkan/device.h"
#include "backends/gpu/vulkan/memory.h"

namespace weft::gpu::vulkan {

/// A launch whose groups are laid out within the device's limits.
struct Dispatch {
  std::shared_ptr<VkPipeline_T> pipeline;
  Address arguments = 0;
  std::uint32_t columns = 0;
  std::uint32_t rows = 0;
  bool waits = true;
};

std::vector<Dispatch> lay_out(const Device& device, std::span<const Launch> launches);

/// Only one thread at a time may use a pool, or write to any of its buffers.
VkCommandPool create_command_pool(const Device& device);
VkCommandBuffer allocate_commands(const Device& device, VkCommandPool pool);
/// Drops what the buffer held.
void begin_commands(const Device& device, VkCommandBuffer commands,
                    VkCommandBufferUsageFlags usage);

void write_copy(const Device& device, VkCommandBuffer commands, const Place& to, const Place& from,
                std::size_t bytes);
void write_dispatches(const Device& device, VkCommandBuffer commands,
                      std::span<const Dispatch> dispatches);
/// Runs them one at a time, with a timestamp before the first and after each.
void write_timed_dispatches(const Device& device, VkCommandBuffer commands,
                            std::span<const Dispatch> dispatches, VkQueryPool timestamps);

}  // namespace weft::gpu::vulkan
