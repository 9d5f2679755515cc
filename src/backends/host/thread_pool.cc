#include "backends/host/thread_pool.h"

#include <weft/detail/transport.h>
#include <weft/device.h>

#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "core/error.h"
#include "core/os.h"
#include "core/util.h"

namespace weft {
namespace {

constexpr int kMaxThreads = 1024;
/// Long enough to span the serial work between two steps of training. Waking takes about 50 us.
constexpr std::chrono::microseconds kSpinTime(300);

/// Spins until `done`, or returns false at the deadline. Yielding helps when cores are too few.
bool spin_until(const auto& done, std::chrono::steady_clock::time_point deadline) {
  constexpr int kSpinsBetweenYields = 256;
  for (int spins = 1; !done(); ++spins) {
    os::spin_pause();
    if (spins % kSpinsBetweenYields != 0) continue;
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

class Pool {
 public:
  ~Pool() {
    {
      const std::scoped_lock lock(mutex_);
      is_closing_ = true;
    }
    job_opened_.notify_all();
    for (std::thread& worker : workers_) worker.join();
  }

  bool try_to_run(std::int64_t count, int threads, host::TaskFn run_task) {
    const std::unique_lock turn(caller_mutex_, std::try_to_lock);
    if (!turn) return false;
    for (int next = static_cast<int>(workers_.size()) + 1; next < threads; ++next)
      workers_.emplace_back(&Pool::serve, this, next);

    for (int i = 0; i < threads; ++i) {
      shares_[i].next.store(count * i / threads, std::memory_order_relaxed);
      shares_[i].end = count * (i + 1) / threads;
    }
    run_task_ = &run_task;
    threads_ = threads;
    ++job_;
    if (sleepers_ > 0) {
      const std::scoped_lock lock(mutex_);
      job_opened_.notify_all();
    }
    work(0, threads);
    // Only workers that have joined are waited for, so one that wakes late delays nothing.
    threads_ = 0;
    spin_until([&] { return joined_ == 0; }, std::chrono::steady_clock::time_point::max());
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    return true;
  }

 private:
  struct alignas(os::kCacheLine) Share {
    std::atomic<std::int64_t> next;
    std::int64_t end;
  };

  void work(int thread, int threads) noexcept {
    std::int64_t successor = -1;
    try {
      for (int i = 0; i < threads; ++i) {
        Share& share = shares_[(thread + i) % threads];
        for (std::int64_t task = share.next++; task < share.end; task = share.next++)
          (*run_task_)(task, thread, std::exchange(successor, task + 1) == task);
      }
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!error_) error_ = std::current_exception();
    }
  }

  void serve(int thread) {
    const os::DefaultFloatMode float_mode;
    std::uint64_t seen = 0;
    const auto has_work = [&] { return job_ != seen && thread < threads_; };
    while (!is_closing_) {
      if (!spin_until(has_work, std::chrono::steady_clock::now() + kSpinTime))
        sleep_until_next_job();
      seen = job_;
      ++joined_;
      if (const int threads = threads_; thread < threads) work(thread, threads);
      --joined_;
    }
  }

  void sleep_until_next_job() {
    std::unique_lock lock(mutex_);
    ++sleepers_;
    job_opened_.wait(lock, [&, last = job_.load()] { return job_ != last || is_closing_; });
    --sleepers_;
  }

  std::mutex caller_mutex_;
  std::vector<std::thread> workers_;

  alignas(os::kCacheLine) std::atomic<std::uint64_t> job_ = 0;
  /// 0 while no job is open.
  std::atomic<int> threads_ = 0;
  const host::TaskFn* run_task_ = nullptr;
  std::atomic<bool> is_closing_ = false;
  alignas(os::kCacheLine) std::atomic<int> joined_ = 0;

  alignas(os::kCacheLine) std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable job_opened_;
  std::exception_ptr error_;
  std::array<Share, kMaxThreads> shares_{};
};

std::atomic<int> chosen_threads = 0;

std::atomic<int>& own_processors() {
  static std::atomic<int> count = static_cast<int>(os::available_processors().count());
  return count;
}

/// 0 if it is not set.
int threads_from_environment() {
  const char* setting = std::getenv("WEFT_THREADS");
  if (setting == nullptr || *setting == '\0') return 0;
  const std::string_view text = setting;
  int count = 0;
  const char* const end = setting + text.size();
  if (std::from_chars(setting, end, count).ptr != end || count < 1 || count > kMaxThreads) {
    fail("WEFT_THREADS", "must be a number from 1 to {}, but is \"{}\"", kMaxThreads, text);
  }
  return count;
}

/// It outlives every static object, since those may compute as they die.
Pool& shared_pool() {
  static Pool* const pool = [] {
    os::at_unload([] { delete pool; });
    // A child has none of the workers, and they may have held the locks, so it starts afresh.
    os::after_fork([] {
      if (pool != nullptr) new (pool) Pool;
    });
    return new Pool;
  }();
  return *pool;
}

}  // namespace

void host::parallel_for(std::int64_t count, int threads, TaskFn run_task) {
  threads = static_cast<int>(std::min<std::int64_t>(threads, count));
  // One thread must not make the pool: it may be a runner's, which never allocates.
  if (kHasThreads && threads > 1 && shared_pool().try_to_run(count, threads, run_task)) return;
  for (std::int64_t task = 0; task < count; ++task) run_task(task, 0, task > 0);
}

int num_threads() {
  if (const int count = chosen_threads) return count;
  static const int from_environment = threads_from_environment();
  return from_environment != 0 ? from_environment : std::min<int>(own_processors(), kMaxThreads);
}

void detail::share_processors(FunctionRef<void(std::span<int>)> add_up_on_host) {
  const os::ProcessorSet allowed = os::available_processors();
  std::vector<int> users(allowed.size());
  for (std::size_t i = 0; i < users.size(); ++i) users[i] = allowed[i] ? 1 : 0;
  add_up_on_host(users);
  // The start keeps rounding from taking 3 thirds for less than 1.
  double share = 1e-6;
  for (std::size_t i = 0; i < users.size(); ++i) share += allowed[i] ? 1.0 / users[i] : 0;
  own_processors() = std::max(static_cast<int>(share), 1);
}

void set_num_threads(int count) {
  if (count < 1 || count > kMaxThreads)
    fail("set_num_threads", "{} is not from 1 to {}", count, kMaxThreads);
  chosen_threads = count;
}

}  // namespace weft
