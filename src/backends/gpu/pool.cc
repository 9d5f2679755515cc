#include "backends/gpu/pool.h"

#include <algorithm>

#include "core/error.h"
#include "core/memory.h"

namespace weft::gpu {
namespace {

constexpr std::size_t kAlignment = 256, kSlabBytes = std::size_t{2} << 20;
/// The pool holds at most twice the most that was ever in use, and this much more.
constexpr std::size_t kSlack = std::size_t{256} << 20;

}  // namespace

DeviceBlock Pool::take(std::size_t bytes) {
  const std::size_t capacity = (capacity_for(bytes) + kAlignment - 1) / kAlignment * kAlignment;
  const std::scoped_lock lock(mutex_);
  std::vector<Spare>& spares = spares_[capacity];
  if (spares.empty()) add_slab(capacity);

  struct Loan {
    Loan(Pool& lender, Spare block, std::size_t size)
        : pool(lender), spare(block), capacity(size) {}
    Loan(const Loan&) = delete;
    ~Loan() {
      const std::scoped_lock returning(pool.mutex_);
      --spare.slab->blocks_in_use;
      pool.bytes_in_use_ -= capacity;
      pool.spares_[capacity].push_back(spare);
    }

    Pool& pool;
    Spare spare;
    std::size_t capacity;
  };
  const auto loan = std::make_shared<Loan>(*this, spares.back(), capacity);
  spares.pop_back();
  ++loan->spare.slab->blocks_in_use;
  most_in_use_ = std::max(most_in_use_, bytes_in_use_ += capacity);
  return {loan, &loan->spare.address};
}

void Pool::add_slab(std::size_t capacity) {
  const std::size_t blocks = std::clamp<std::size_t>(kSlabBytes / capacity, 1, 256),
                    bytes = blocks * capacity;
  if (bytes_held_ > (2 * most_in_use_) + kSlack) free_unused_slabs();
  std::optional<Allocation> allocation = driver_.allocate(bytes);
  if (!allocation) {
    free_unused_slabs();
    allocation = driver_.allocate(bytes);
  }
  if (!allocation)
    fail(device_name_, "out of memory while allocating {} bytes, with {} in use", bytes,
         bytes_in_use_);
  Slab& slab = slabs_.emplace_back(Slab{*allocation, bytes});
  bytes_held_ += bytes;
  for (std::size_t i = 0; i < blocks; ++i)
    spares_[capacity].push_back({allocation->address + (i * capacity), &slab});
}

void Pool::free_unused_slabs() {
  driver_.wait();
  for (auto& [capacity, spares] : spares_)
    std::erase_if(spares, [](const Spare& spare) { return spare.slab->blocks_in_use == 0; });
  slabs_.remove_if([&](const Slab& slab) {
    if (slab.blocks_in_use > 0) return false;
    driver_.free(slab.allocation);
    bytes_held_ -= slab.bytes;
    return true;
  });
}

void Pool::release() {
  const std::scoped_lock lock(mutex_);
  free_unused_slabs();
  most_in_use_ = bytes_in_use_;
}

}  // namespace weft::gpu
