#pragma once

// Everything that depends on the operating system or the processor, outside the kernels.

#include <cfenv>
#include <cstddef>
#include <cstdint>

namespace weft::os {

inline constexpr std::size_t kCacheLine = 64;
inline constexpr std::size_t kHugePage = std::size_t{2} << 20;

/// Asks for huge pages, which spare large operands most of their TLB misses.
void advise_huge_pages(void* address, std::size_t bytes);

/// Gives the whole pages in this range back to the system. Their contents are lost.
void discard_pages(const void* address, std::size_t bytes);

/// The processors that this process may run on.
int available_processors();
/// One core's second-level cache.
std::int64_t l2_bytes();

/// Tells the processor that this is a spin loop.
void spin_pause();

/// Has each child of `fork` call `repair` first. Only the thread that forked lives on there.
void after_fork(void (*repair)());

/// While it lives, this thread rounds to nearest, keeps subnormals and traps nothing.
class DefaultFloatMode {
 public:
  DefaultFloatMode();
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode();

 private:
#if defined(__x86_64__)
  unsigned saved_;
#else
  std::fenv_t saved_;
#endif
};

}  // namespace weft::os
