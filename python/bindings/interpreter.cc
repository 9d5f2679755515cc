#include "interpreter.h"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>

namespace weft::python {
namespace {

using namespace nb::literals;

/// The threads in the library, plus `kFork` for each that is about to fork. Unlike a mutex, a
/// number can be put right in the child.
std::atomic<std::uint64_t> occupancy = 0;
constexpr std::uint64_t kFork = std::uint64_t{1} << 32;
thread_local int depth = 0;

void pause_briefly() { std::this_thread::sleep_for(std::chrono::microseconds(100)); }

void enter(InLibrary::Role role) {
  while (true) {
    std::uint64_t seen = occupancy;
    if (seen >= kFork && (role == InLibrary::Role::caller || seen % kFork == 0)) {
      pause_briefly();
    } else if (occupancy.compare_exchange_weak(seen, seen + 1)) {
      return;
    }
  }
}

std::uint64_t own_occupancy() { return depth > 0 ? 1 : 0; }

void wait_until_alone() {
  const nb::gil_scoped_release released;
  occupancy += kFork;
  // In a callback, such as a dataset's, the other threads may be waiting for this one.
  while (depth == 0 && occupancy % kFork > 0) pause_briefly();
}

/// An exiting interpreter unwinds any other thread that asks for the GIL, and unwinding through a
/// destructor would abort the process. Such a thread waits for the end here instead.
[[noreturn]] void wait_for_exit() {
  while (true) std::this_thread::sleep_for(std::chrono::hours(1));
}

/// Those that were dropped without the GIL, as a list.
std::atomic<Orphan*> orphans = nullptr;

void drop_orphans() {
  if (orphans == nullptr) return;
  for (Orphan* orphan = orphans.exchange(nullptr); orphan != nullptr;)
    delete std::exchange(orphan, orphan->next);
}

}  // namespace

InLibrary::InLibrary(Role role) {
  if (depth++ == 0) enter(role);
}

InLibrary::~InLibrary() {
  if (--depth == 0) --occupancy;
}

WithoutGil::Release::~Release() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    wait_for_exit();
  }
  drop_orphans();
}

WithGil::WithGil() {
  if (!was_running_ && PyGILState_GetThisThreadState() == nullptr) wait_for_exit();
  try {
    state_ = PyGILState_Ensure();
  } catch (...) {
    wait_for_exit();
  }
}

WithGil::~WithGil() {
  if (was_running_ && Py_IsInitialized() == 0) wait_for_exit();
  PyGILState_Release(state_);
}

void drop(Orphan* orphan) {
  if (Py_IsInitialized() != 0 && PyGILState_Check() != 0) return delete orphan;
  orphan->next = orphans;
  while (!orphans.compare_exchange_weak(orphan->next, orphan)) {
  }
}

void prepare_for_forks() {
  const nb::module_ os = nb::module_::import_("os");
  if (!nb::hasattr(os, "register_at_fork")) return;
  os.attr("register_at_fork")(
      "before"_a = nb::cpp_function(wait_until_alone),
      "after_in_parent"_a = nb::cpp_function([] { occupancy -= kFork; }),
      "after_in_child"_a = nb::cpp_function([] { occupancy = own_occupancy(); }));
}

}  // namespace weft::python
