#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "backends/gpu/vulkan/commands.h"
#include "backends/gpu/vulkan/recorder.h"
#include "backends/gpu/vulkan/staging_ring.h"
#include "backends/gpu/vulkan/timeline.h"

namespace weft::gpu::vulkan {

/// The device's queue. Copies gather in a batch, which is submitted with the next launches. Any
/// thread may call any function, and none holds the lock while it waits for the device.
class Queue {
 public:
  Queue(const Device& device, Memory& memory);

  void upload(Place to, std::span<const std::byte> from);
  void copy(const Place& to, const Place& from, std::size_t bytes);

  /// With a pool for timestamps, the dispatches are timed.
  Ticket run(const std::vector<Dispatch>& dispatches,
             const std::shared_ptr<VkQueryPool_T>& timestamps = nullptr);
  void replay(const RecordedCommands& recording);

  /// Submits what has gathered. The ticket stands for all that the queue has been given.
  Ticket flush();
  void wait_for(Ticket ticket);

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// One submission, and all that must last until the device has finished it.
  struct Batch {
    VkCommandBuffer commands = VK_NULL_HANDLE;
    std::vector<std::shared_ptr<const void>> used;
    int copies = 0;
    std::size_t copied_bytes = 0;
    std::uint64_t staging_end = 0;
  };

  Lock enter();
  VkCommandBuffer open_commands();
  Place stage(Lock& lock, std::span<const std::byte> piece);
  void add_copy(const Place& to, const Place& from, std::size_t bytes);
  void submit(VkCommandBuffer recorded = VK_NULL_HANDLE);
  VkResult submit_commands(std::span<const VkCommandBuffer> commands) const;
  void wait_for_oldest(Lock& lock);
  void retire_finished();
  Ticket oldest() const { return last_submitted_ + 1 - in_flight_.size(); }

  const Device& device_;
  Timeline timeline_;

  std::mutex mutex_;
  VkQueue queue_ = VK_NULL_HANDLE;
  VkCommandPool pool_;
  std::vector<VkCommandBuffer> idle_commands_;
  StagingRing staging_;
  Batch open_;
  std::deque<Batch> in_flight_;
  Ticket last_submitted_ = 0;
  /// A submission that fails takes earlier calls' copies with it, so nothing after it can be
  /// trusted.
  VkResult failure_ = VK_SUCCESS;
};

}  // namespace weft::gpu::vulkan
