#include "plan/backend.h"

#include <weft/device.h>

#include <algorithm>

#include "core/error.h"
#include "core/memory.h"

namespace weft::plan {

void Executable::run(std::span<const External> externals, std::int64_t least_bytes) const {
  const Blame blameless(nullptr);  // A kernel knows which operation it is for.
  const int threads = num_threads();
  const std::int64_t bytes = std::max(memory_bytes(threads), least_bytes);
  const Block memory = bytes > 0 ? allocate_block(bytes) : nullptr;
  run(externals, memory.get(), threads);
}

}  // namespace weft::plan
