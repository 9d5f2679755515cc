#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "backends/gpu/driver.h"

namespace weft::gpu {

/// The address of some device memory, which goes back to its pool with the last copy.
using DeviceBlock = std::shared_ptr<const Address>;

/// Hands out a device's memory. There is one queue, so a block can be handed out again as soon as
/// the work that uses it has been queued, and nothing waits.
class Pool {
 public:
  Pool(const std::string& device_name, Driver& driver)
      : device_name_(device_name), driver_(driver) {}

  DeviceBlock take(std::size_t bytes);
  /// Frees all that is not in use.
  void release();

 private:
  /// One allocation, cut into blocks of one size. Drivers are slow to allocate, and count how
  /// often.
  struct Slab {
    Allocation allocation;
    std::size_t bytes;
    int blocks_in_use = 0;
  };
  struct Spare {
    Address address;
    Slab* slab;
  };

  void add_slab(std::size_t capacity);
  void free_unused_slabs();

  const std::string& device_name_;
  Driver& driver_;
  std::mutex mutex_;
  std::list<Slab> slabs_;
  /// By capacity, the last used last.
  std::map<std::size_t, std::vector<Spare>> spares_;
  std::size_t bytes_held_ = 0, bytes_in_use_ = 0, most_in_use_ = 0;
};

}  // namespace weft::gpu
