#include "backends/gpu/vulkan/downloader.h"

#include <algorithm>
#include <cstring>

namespace weft::gpu::vulkan {
namespace {

constexpr std::size_t small_piece = 64 << 10;
constexpr std::size_t large_piece = 4 << 20;

}  // namespace

/// The staging memory has two halves: the device fills one while the host empties the other.
void Downloader::download(std::span<std::byte> to, Address from) {
  const Place source = memory_.locate(from, to.size());
  const std::size_t piece = to.size() <= small_piece ? small_piece : large_piece;
  const Allocation staging = borrow(2 * piece);
  const auto size_at = [&](std::size_t offset) { return std::min(piece, to.size() - offset); };
  const auto request = [&](std::size_t offset) {
    queue_.copy(memory_.locate(staging.address + offset % (2 * piece), piece),
                {source.buffer, source.offset + offset, source.side}, size_at(offset));
    return queue_.flush();
  };

  Ticket requested = request(0);
  for (std::size_t offset = 0; offset < to.size(); offset += piece) {
    const Ticket current = requested;
    if (offset + piece < to.size()) requested = request(offset + piece);
    queue_.wait_for(current);
    std::memcpy(&to[offset], staging.host + offset % (2 * piece), size_at(offset));
  }
  // Not after an error, when the device may still be writing there.
  give_back(2 * piece, staging);
}

Allocation Downloader::borrow(std::size_t bytes) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto entry = idle_.extract(bytes)) return entry.mapped();
  }
  return memory_.allocate_on_host(bytes);
}

void Downloader::give_back(std::size_t bytes, const Allocation& staging) {
  const std::lock_guard lock(mutex_);
  idle_.emplace(bytes, staging);
}

}  // namespace weft::gpu::vulkan
