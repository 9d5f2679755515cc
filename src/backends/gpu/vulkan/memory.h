#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "backends/gpu/driver.h"
#include "backends/gpu/vulkan/device.h"

namespace weft::gpu::vulkan {

enum class Side : std::uint8_t { device, host };

/// An address as copy commands name it.
struct Place {
  VkBuffer buffer = VK_NULL_HANDLE;
  VkDeviceSize offset = 0;
  Side side = Side::device;
};

/// A device's allocations. Any thread may call any function.
class Memory {
 public:
  explicit Memory(const Device& device);
  ~Memory();

  std::optional<Allocation> try_allocate(std::size_t bytes, Side side);
  /// The memory is coherent, and cached where the device allows, so that the host reads it quickly.
  Allocation allocate_on_host(std::size_t bytes);
  void free(Address address) noexcept;

  /// The bytes must lie within one allocation.
  Place locate(Address address, std::size_t bytes) const;

 private:
  class Block;

  const Device& device_;
  mutable std::mutex mutex_;
  /// By the address that was handed out.
  std::map<Address, std::unique_ptr<Block>> blocks_;
  /// Also counts those that are being made.
  std::atomic<std::uint32_t> block_count_ = 0;
};

}  // namespace weft::gpu::vulkan
