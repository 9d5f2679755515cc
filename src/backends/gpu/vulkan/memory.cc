#include "backends/gpu/vulkan/memory.h"

#include <algorithm>
#include <iterator>

#include "core/error.h"

namespace weft::gpu::vulkan {
namespace {

constexpr std::size_t alignment = 256;

/// Vulkan lists plainer and faster types first, so the first that fits is the best.
std::optional<std::uint32_t> first_type_with(VkMemoryPropertyFlags flags, const Adapter& adapter,
                                             const VkMemoryRequirements& needs) {
  for (std::uint32_t index = 0; index < adapter.memory.memoryTypeCount; ++index) {
    const VkMemoryType& type = adapter.memory.memoryTypes[index];
    if ((needs.memoryTypeBits >> index & 1) != 0 && (type.propertyFlags & flags) == flags &&
        needs.size <= adapter.memory.memoryHeaps[type.heapIndex].size) {
      return index;
    }
  }
  return std::nullopt;
}

std::optional<std::uint32_t> choose_type(Side side, const Adapter& adapter,
                                         const VkMemoryRequirements& needs) {
  if (side == Side::device)
    return first_type_with(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, adapter, needs);
  constexpr VkMemoryPropertyFlags coherent =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  const auto cached =
      first_type_with(coherent | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, adapter, needs);
  return cached ? cached : first_type_with(coherent, adapter, needs);
}

bool is_exhaustion(VkResult result) {
  return result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY ||
         result == VK_ERROR_TOO_MANY_OBJECTS;
}

}  // namespace

/// A buffer with memory of its own.
class Memory::Block {
 public:
  /// Null if there is not enough memory.
  static std::unique_ptr<Block> create(Memory& owner, std::size_t bytes, Side side) {
    auto block = std::make_unique<Block>(owner, bytes, side);
    if (!block->create_buffer() || !block->allocate_memory()) return nullptr;
    block->bind();
    return block;
  }

  Block(Memory& owner, std::size_t bytes, Side side)
      : device_(owner.device_), count_(owner.block_count_), bytes_(bytes), side_(side) {
    ++count_;
  }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() {
    device_.vkDestroyBuffer(device_.handle, buffer_, nullptr);
    device_.vkFreeMemory(device_.handle, memory_, nullptr);
    --count_;
  }

  bool is_aligned() const { return start_ % alignment == 0; }

  Allocation aligned_part() const {
    const std::size_t skipped = -start_ % alignment;
    return {start_ + skipped, host_ == nullptr ? nullptr : host_ + skipped};
  }

  std::optional<Place> locate(Address address, std::size_t bytes) const {
    const VkDeviceSize offset = address - start_;
    if (offset > bytes_ || bytes > bytes_ - offset) return std::nullopt;
    return Place{buffer_, offset, side_};
  }

 private:
  bool succeeded(VkResult result, std::string_view action) const {
    if (is_exhaustion(result)) return false;
    device_.check(result, action);
    return true;
  }

  bool create_buffer() {
    if (bytes_ > device_.adapter.largest_allocation)
      fail(device_.name,
           "out of memory: {} bytes are needed in one block, and this device allows {}", bytes_,
           device_.adapter.largest_allocation);
    const VkBufferCreateInfo info{
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = bytes_,
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    // A call that fails may leave anything in its output.
    VkBuffer buffer = VK_NULL_HANDLE;
    if (!succeeded(device_.vkCreateBuffer(device_.handle, &info, nullptr, &buffer),
                   "create a buffer")) {
      return false;
    }
    buffer_ = buffer;
    return true;
  }

  bool allocate_memory() {
    const Adapter& adapter = device_.adapter;
    VkMemoryRequirements needs;
    device_.vkGetBufferMemoryRequirements(device_.handle, buffer_, &needs);
    const auto type = choose_type(side_, adapter, needs);
    if (!type || needs.size > adapter.largest_allocation ||
        count_ > adapter.properties.limits.maxMemoryAllocationCount) {
      return false;
    }
    const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                          .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkMemoryAllocateInfo info{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                    .pNext = &flags,
                                    .allocationSize = needs.size,
                                    .memoryTypeIndex = *type};
    VkDeviceMemory memory = VK_NULL_HANDLE;
    if (!succeeded(device_.vkAllocateMemory(device_.handle, &info, nullptr, &memory),
                   "allocate memory")) {
      return false;
    }
    memory_ = memory;
    return true;
  }

  void bind() {
    device_.check(device_.vkBindBufferMemory(device_.handle, buffer_, memory_, 0), "bind memory");
    const VkBufferDeviceAddressInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                         .buffer = buffer_};
    start_ = device_.vkGetBufferDeviceAddress(device_.handle, &info);
    if (side_ == Side::device) return;
    void* mapped = nullptr;
    device_.check(device_.vkMapMemory(device_.handle, memory_, 0, VK_WHOLE_SIZE, 0, &mapped),
                  "map memory");
    host_ = static_cast<std::byte*>(mapped);
  }

  const Device& device_;
  std::atomic<std::uint32_t>& count_;
  std::size_t bytes_;
  Side side_;
  VkBuffer buffer_ = VK_NULL_HANDLE;
  VkDeviceMemory memory_ = VK_NULL_HANDLE;
  Address start_ = 0;
  std::byte* host_ = nullptr;
};

Memory::Memory(const Device& device) : device_(device) {}
Memory::~Memory() = default;

std::optional<Allocation> Memory::try_allocate(std::size_t bytes, Side side) {
  auto block = Block::create(*this, std::max(bytes, alignment), side);
  // Padding every block would cost a GPU a large page each, and a GPU's blocks are aligned anyway.
  if (block && !block->is_aligned()) {
    block.reset();
    block = Block::create(*this, bytes + alignment, side);
  }
  if (!block) return std::nullopt;
  const Allocation allocation = block->aligned_part();
  const std::lock_guard lock(mutex_);
  blocks_.emplace(allocation.address, std::move(block));
  return allocation;
}

Allocation Memory::allocate_on_host(std::size_t bytes) {
  const auto allocation = try_allocate(bytes, Side::host);
  if (!allocation) fail(device_.name, "could not get {} bytes of the host's memory", bytes);
  return *allocation;
}

void Memory::free(Address address) noexcept {
  std::unique_lock lock(mutex_);
  const auto entry = blocks_.extract(address);
  lock.unlock();  // The driver can take long to free a block.
}

Place Memory::locate(Address address, std::size_t bytes) const {
  const std::lock_guard lock(mutex_);
  const auto next = blocks_.upper_bound(address);
  if (next != blocks_.begin()) {
    if (const auto place = std::prev(next)->second->locate(address, bytes)) return *place;
  }
  fail(device_.name, "no allocation holds the {} bytes at {:#x}", bytes, address);
}

}  // namespace weft::gpu::vulkan
