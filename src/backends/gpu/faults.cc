#include "backends/gpu/faults.h"

#include <bit>
#include <cstring>
#include <map>

#include "backends/host/indices.h"

namespace weft::gpu {
namespace {

std::exception_ptr error_for(const FaultReport& report) try {
  const Blame blameless(nullptr);  // The report says which operation it was.
  // NOLINTBEGIN(performance-no-int-to-ptr): they have been to the device and back.
  const auto *user = reinterpret_cast<const char*>(report.user),
             *noun = reinterpret_cast<const char*>(report.noun);
  // NOLINTEND(performance-no-int-to-ptr)
  const auto index = static_cast<std::int64_t>(report.value);
  if (report.kind == FaultReport::bad_label) host::fail_as_bad_label(index, report.size);
  if (report.kind == FaultReport::untrue) fail(user, "{}", noun);
  if (report.kind == FaultReport::not_whole)
    host::fail_as_not_whole(user, noun, std::bit_cast<double>(report.value));
  host::fail_as_out_of_range(user, noun, index, report.size, report.length);
} catch (const Error&) {
  return std::current_exception();
}

}  // namespace

void Doubt::check() const {
  if (period && call >= period->first_bad_call) std::rethrow_exception(period->error);
}

FaultWatch::FaultWatch(Driver& driver, Pool& pool)
    : driver_(driver),
      flag_(pool.take(sizeof(std::uint32_t))),
      report_(driver.allocate_on_host(sizeof(FaultReport))) {
  clear();
}

void FaultWatch::clear() {
  std::memset(report_.host, 0, sizeof(FaultReport));
  driver_.upload(flag(), std::array<std::byte, sizeof(std::uint32_t)>{});
  period_ = std::make_shared<Period>();
  period_->watch = this;
}

Doubt FaultWatch::begin_call() {
  static std::atomic<std::uint64_t> calls = 0;
  const std::scoped_lock lock(mutex_);
  return {period_, ++calls};
}

void FaultWatch::read_report() {
  if (period_->error || load_element<FaultReport>(report_.host).call == 0) return;
  driver_.wait();  // The kernel may still be writing it, if the reader is another thread.
  const auto report = load_element<FaultReport>(report_.host);
  period_->error = error_for(report);
  period_->first_bad_call = report.call;
}

void FaultWatch::peek() {
  const std::scoped_lock lock(mutex_);
  read_report();
}

std::exception_ptr FaultWatch::collect() {
  const std::scoped_lock lock(mutex_);
  read_report();
  std::exception_ptr error = period_->error;
  if (error) clear();
  return error;
}

FaultWatch& Faults::of_this_thread() {
  struct Loans : std::map<Faults*, FaultWatch*> {
    ~Loans() {
      for (const auto& [faults, watch] : *this) {
        const std::scoped_lock lock(faults->mutex_);
        faults->idle_.push_back(watch);
      }
    }
  };
  // Static objects may still compute after the main thread's loans are gone.
  thread_local Loans* loans = nullptr;
  thread_local const struct Owner {
    ~Owner() { delete std::exchange(loans, nullptr); }
  } owner;
  if (loans == nullptr) loans = new Loans;
  if (const auto found = loans->find(this); found != loans->end()) return *found->second;

  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return *((*loans)[this] = new FaultWatch(driver_, pool_));
  // What the last thread never read is not this one's to hear of.
  driver_.wait();
  idle_.back()->collect();
  FaultWatch* const watch = (*loans)[this] = idle_.back();
  idle_.pop_back();
  return *watch;
}

void Faults::report_to_this_thread() {
  if (const std::exception_ptr error = of_this_thread().collect()) std::rethrow_exception(error);
}

}  // namespace weft::gpu
