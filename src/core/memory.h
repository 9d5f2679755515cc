#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace weft {

struct ReturnToPool {
  void operator()(std::byte* block) const noexcept;
  std::size_t capacity = 0;
};

/// Uninitialized memory, aligned to a cache line, that goes back to the pool when dropped. Reuse
/// keeps a steady loop from calling the system's allocator or faulting pages in again.
using Block = std::unique_ptr<std::byte, ReturnToPool>;

/// Rounds up to a size class. Four of them waste at most a quarter.
std::size_t capacity_for(std::size_t bytes, int classes_per_doubling = 4);

Block allocate_block(std::uint64_t bytes);
void release_pooled_blocks();

/// Whether exactly `count` pointers share the object. If those are all the caller's, it may write.
template <class T>
bool has_holders(const std::shared_ptr<T>& pointer, long count) {
  if (pointer.use_count() != count) return false;
  // Taking and dropping a reference orders the caller's writes after the last holder's reads.
  std::shared_ptr<T>(pointer).reset();
  return true;
}

}  // namespace weft
