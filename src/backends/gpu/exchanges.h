#pragma once

#include <map>
#include <mutex>

#include "backends/gpu/driver.h"
#include "backends/gpu/faults.h"
#include "backends/gpu/pool.h"

namespace weft::gpu {

/// Carries a device's collectives: by its driver's link if all ranks have one, else through the
/// host.
class Exchanges {
 public:
  using Ticket = detail::Transport::Ticket;

  Exchanges(Driver& driver, Pool& pool, Faults& faults)
      : driver_(driver), pool_(pool), faults_(faults) {}

  /// Each takes its half's kernel, and where that has its tensor.
  Ticket start(const plan::Kernel& kernel, Address input);
  void finish(const plan::Kernel& kernel, Ticket ticket, Address output);

 private:
  /// The link works in blocks of its own, which stay here if a call fails before its finish.
  struct Underway {
    DeviceBlock input, output;
    std::function<void()> await;
  };

  Driver& driver_;
  Pool& pool_;
  Faults& faults_;
  std::once_flag linked_;
  std::unique_ptr<Link> link_;
  std::mutex mutex_;
  std::map<Ticket, Underway> underway_;
};

}  // namespace weft::gpu
