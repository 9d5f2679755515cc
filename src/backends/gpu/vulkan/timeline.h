#pragma once

#include <cstdint>

#include "backends/gpu/vulkan/device.h"

namespace weft::gpu::vulkan {

/// A submission's place in the queue, from 1.
using Ticket = std::uint64_t;

/// How far the queue has come. Any thread may ask, with no lock.
class Timeline {
 public:
  explicit Timeline(const Device& device);

  VkSemaphore semaphore() const { return semaphore_; }
  Ticket last_finished() const;
  void wait_for(Ticket ticket) const;

 private:
  bool finishes_soon(Ticket ticket) const;

  const Device& device_;
  VkSemaphore semaphore_ = VK_NULL_HANDLE;
};

}  // namespace weft::gpu::vulkan
