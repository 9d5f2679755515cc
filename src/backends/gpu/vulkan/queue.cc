#include "backends/gpu/vulkan/queue.h"

#include <algorithm>
#include <array>
#include <utility>

namespace weft::gpu::vulkan {
namespace {

constexpr std::size_t most_in_flight = 64;
constexpr int most_copies_in_batch = 256;

}  // namespace

Queue::Queue(const Device& device, Memory& memory)
    : device_(device), timeline_(device), pool_(create_command_pool(device)), staging_(memory) {
  device.vkGetDeviceQueue(device.handle, device.adapter.queue_family, 0, &queue_);
}

void Queue::upload(Place to, std::span<const std::byte> from) {
  while (!from.empty()) {
    const auto piece = from.first(std::min(from.size(), StagingRing::largest_piece));
    Lock lock = enter();
    add_copy(to, stage(lock, piece), piece.size());
    to.offset += piece.size();
    from = from.subspan(piece.size());
  }
}

void Queue::copy(const Place& to, const Place& from, std::size_t bytes) {
  const Lock lock = enter();
  add_copy(to, from, bytes);
}

Ticket Queue::run(const std::vector<Dispatch>& dispatches,
                  const std::shared_ptr<VkQueryPool_T>& timestamps) {
  const Lock lock = enter();
  for (const Dispatch& dispatch : dispatches) open_.used.push_back(dispatch.pipeline);
  if (timestamps) {
    open_.used.push_back(timestamps);
    write_timed_dispatches(device_, open_commands(), dispatches, timestamps.get());
  } else {
    write_dispatches(device_, open_commands(), dispatches);
  }
  submit();
  return last_submitted_;
}

void Queue::replay(const RecordedCommands& recording) {
  const Lock lock = enter();
  open_.used.push_back(recording.commands);
  submit(recording.commands.get());
}

Ticket Queue::flush() {
  const Lock lock = enter();
  submit();
  return last_submitted_;
}

void Queue::wait_for(Ticket ticket) {
  timeline_.wait_for(ticket);
  const Lock lock(mutex_);
  retire_finished();
}

/// Takes the lock once there is room for another submission.
Queue::Lock Queue::enter() {
  Lock lock(mutex_);
  while (in_flight_.size() >= most_in_flight) wait_for_oldest(lock);
  device_.check(failure_, "submit earlier work");
  return lock;
}

VkCommandBuffer Queue::open_commands() {
  if (open_.commands == VK_NULL_HANDLE) {
    if (idle_commands_.empty()) idle_commands_.push_back(allocate_commands(device_, pool_));
    begin_commands(device_, idle_commands_.back(), VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
    open_.commands = idle_commands_.back();
    idle_commands_.pop_back();
  }
  return open_.commands;
}

/// The open batch holds too little to fill the ring, so a full ring has a batch in flight.
Place Queue::stage(Lock& lock, std::span<const std::byte> piece) {
  while (true) {
    if (const auto place = staging_.push(piece)) return *place;
    wait_for_oldest(lock);
    device_.check(failure_, "submit earlier work");
  }
}

void Queue::add_copy(const Place& to, const Place& from, std::size_t bytes) {
  write_copy(device_, open_commands(), to, from, bytes);
  ++open_.copies;
  open_.copied_bytes += bytes;
  // The device copies one piece of a large upload while the host stages the next.
  if (open_.copies >= most_copies_in_batch || open_.copied_bytes >= StagingRing::largest_piece) {
    submit();
  }
}

void Queue::submit(VkCommandBuffer recorded) {
  std::array<VkCommandBuffer, 2> commands = {};
  std::size_t count = 0;
  if (open_.commands != VK_NULL_HANDLE) {
    commands[count++] = open_.commands;
    failure_ = device_.vkEndCommandBuffer(open_.commands);
  }
  if (recorded != VK_NULL_HANDLE) commands[count++] = recorded;
  if (count == 0) return;
  if (failure_ == VK_SUCCESS) failure_ = submit_commands({commands.data(), count});
  device_.check(failure_, "submit work");

  open_.staging_end = staging_.end();
  in_flight_.push_back(std::exchange(open_, {}));
  ++last_submitted_;
  retire_finished();
}

VkResult Queue::submit_commands(std::span<const VkCommandBuffer> commands) const {
  const Ticket ticket = last_submitted_ + 1;
  VkSemaphore semaphore = timeline_.semaphore();
  const VkTimelineSemaphoreSubmitInfo signal{
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .signalSemaphoreValueCount = 1,
      .pSignalSemaphoreValues = &ticket};
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = &signal,
                          .commandBufferCount = static_cast<std::uint32_t>(commands.size()),
                          .pCommandBuffers = commands.data(),
                          .signalSemaphoreCount = 1,
                          .pSignalSemaphores = &semaphore};
  return device_.vkQueueSubmit(queue_, 1, &info, VK_NULL_HANDLE);
}

void Queue::wait_for_oldest(Lock& lock) {
  const Ticket ticket = oldest();
  lock.unlock();
  timeline_.wait_for(ticket);
  lock.lock();
  retire_finished();
}

void Queue::retire_finished() {
  const Ticket finished = timeline_.last_finished();
  while (!in_flight_.empty() && oldest() <= finished) {
    const Batch& batch = in_flight_.front();
    if (batch.commands != VK_NULL_HANDLE) idle_commands_.push_back(batch.commands);
    staging_.release_up_to(batch.staging_end);
    in_flight_.pop_front();
  }
}

}  // namespace weft::gpu::vulkan
