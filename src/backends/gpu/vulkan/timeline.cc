#include "backends/gpu/vulkan/timeline.h"

#include <chrono>
#include <limits>

namespace weft::gpu::vulkan {
namespace {

constexpr auto longest_spin = std::chrono::milliseconds(1);
constexpr auto never = std::numeric_limits<std::uint64_t>::max();

}  // namespace

Timeline::Timeline(const Device& device) : device_(device) {
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO,
                                   .pNext = &type};
  device.check(device.vkCreateSemaphore(device.handle, &info, nullptr, &semaphore_),
               "create a semaphore");
}

Ticket Timeline::last_finished() const {
  Ticket ticket = 0;
  const VkResult result = device_.vkGetSemaphoreCounterValue(device_.handle, semaphore_, &ticket);
  // A driver may release the waiters of a lost device with the largest value, and report success.
  device_.check(ticket == never ? VK_ERROR_DEVICE_LOST : result, "finish the queue's work");
  return ticket;
}

void Timeline::wait_for(Ticket ticket) const {
  // Waking from sleep takes longer than a small model runs. But a software device needs the core.
  if (!device_.adapter.is_software() && finishes_soon(ticket)) return;
  const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                 .semaphoreCount = 1,
                                 .pSemaphores = &semaphore_,
                                 .pValues = &ticket};
  do {
    device_.check(device_.vkWaitSemaphores(device_.handle, &info, never),
                  "finish the queue's work");
  } while (last_finished() < ticket);
}

bool Timeline::finishes_soon(Ticket ticket) const {
  const auto deadline = std::chrono::steady_clock::now() + longest_spin;
  while (last_finished() < ticket) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

}  // namespace weft::gpu::vulkan
