#include "core/os.h"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <memory>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace weft::os {

void advise_huge_pages(void* address, std::size_t bytes) { madvise(address, bytes, MADV_HUGEPAGE); }

void discard_pages(const void* address, std::size_t bytes) {
  void* first = const_cast<void*>(address);
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  if (std::align(page, page, first, bytes) != nullptr)
    madvise(first, bytes / page * page, MADV_DONTNEED);
}

constexpr std::int64_t kL2WhenUnreported = 512 << 10;

#ifdef __EMSCRIPTEN__
int available_processors() { return 1; }
std::int64_t l2_bytes() { return kL2WhenUnreported; }
#else
int available_processors() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

std::int64_t l2_bytes() {
  static const std::int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return reported > 0 ? reported : kL2WhenUnreported;
}
#endif

void spin_pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

#if defined(__x86_64__)
// fegetenv also saves the x87 unit, which takes as long as a small kernel.
DefaultFloatMode::DefaultFloatMode() : saved_(_mm_getcsr()) { _mm_setcsr(_MM_MASK_MASK); }
DefaultFloatMode::~DefaultFloatMode() { _mm_setcsr(saved_); }
#else
DefaultFloatMode::DefaultFloatMode() {
  std::fegetenv(&saved_);
  std::fesetenv(FE_DFL_ENV);
}
DefaultFloatMode::~DefaultFloatMode() { std::fesetenv(&saved_); }
#endif

}  // namespace weft::os
