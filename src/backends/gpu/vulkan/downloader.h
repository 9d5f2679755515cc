#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <span>

#include "backends/gpu/vulkan/memory.h"
#include "backends/gpu/vulkan/queue.h"

namespace weft::gpu::vulkan {

/// Brings memory to the host. Each download borrows staging memory, so several can wait at once.
class Downloader {
 public:
  Downloader(Memory& memory, Queue& queue) : memory_(memory), queue_(queue) {}

  void download(std::span<std::byte> to, Address from);

 private:
  Allocation borrow(std::size_t bytes);
  void give_back(std::size_t bytes, const Allocation& staging);

  Memory& memory_;
  Queue& queue_;
  std::mutex mutex_;
  /// By size.
  std::multimap<std::size_t, Allocation> idle_;
};

}  // namespace weft::gpu::vulkan
