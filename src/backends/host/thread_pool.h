#pragma once

#include <weft/detail/function_ref.h>

#include <cstdint>

namespace weft::host {

/// `thread` is less than the number of threads, and is 0 for the caller. `follows` says that its
/// last task, in this same call, was the one before.
using TaskFn = detail::FunctionRef<void(std::int64_t task, int thread, bool follows)>;

/// Runs tasks 0 to count - 1 on up to `threads` threads, and rethrows the first exception. Each
/// thread starts on the same share in every call, so that data stays in its cache, and then helps
/// the others. A caller that finds the workers busy runs alone.
void parallel_for(std::int64_t count, int threads, TaskFn run_task);

}  // namespace weft::host
