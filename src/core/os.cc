#include "core/os.h"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

namespace weft::os {

void advise_huge_pages(void* address, std::size_t bytes) { madvise(address, bytes, MADV_HUGEPAGE); }

int available_processors() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

std::int64_t l2_bytes() {
  constexpr std::int64_t kWhenUnreported = 512 << 10;
  static const std::int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return reported > 0 ? reported : kWhenUnreported;
}

void spin_pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace weft::os
