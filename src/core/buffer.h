#pragma once

// A tensor's elements, wherever they are. They move between the host and the devices on demand.

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "core/axes.h"
#include "core/memory.h"

namespace weft {

/// Elements in the memory of a device that has its own.
class DeviceCopy {
 public:
  virtual ~DeviceCopy() = default;

  /// Equal for two copies exactly when they are on one device.
  virtual const void* device() const = 0;
  /// Waits until the elements have been computed.
  virtual void download(std::span<std::byte> to) const = 0;
  virtual std::shared_ptr<DeviceCopy> part(std::size_t offset, std::size_t bytes) const = 0;
};

class Elements;

/// The use count says whether the elements may be overwritten.
using Buffer = std::shared_ptr<Elements>;

/// Dense and row-major. All copies are equal, since only a sole holder writes, which drops the
/// others. Any number of threads may read.
class Elements {
 public:
  /// Room that is allocated wherever it is first written.
  explicit Elements(std::size_t bytes) : bytes_(bytes) {}
  /// Host memory that `owner` keeps alive. With no owner it is the caller's, and can change unseen.
  Elements(std::span<std::byte> memory, std::shared_ptr<void> owner);

  /// Some of the bytes of `whole`, which it shares.
  static Buffer part_of(const Buffer& whole, std::size_t offset, std::size_t bytes);

  std::size_t bytes() const { return bytes_; }
  bool is_borrowed() const { return is_borrowed_; }
  bool is_on_host() const { return host_.load(std::memory_order_acquire) != nullptr; }
  /// Whether no other buffer has the same memory.
  bool is_exclusive() const;
  /// No other value, of this buffer or any other, has the same number. Borrowed memory has none.
  std::uint64_t version();

  /// Elements that are on the host already take no lock and no allocation, here and below.
  const std::byte* read_on_host() { return is_on_host() ? host_.load() : download(); }
  std::byte* write_on_host();

  /// Null if the device has none.
  std::shared_ptr<DeviceCopy> copy_on(const void* device);
  void add_copy(std::shared_ptr<DeviceCopy> copy);
  void write_on_device(std::shared_ptr<DeviceCopy> copy);

 private:
  const std::byte* download();

  std::size_t bytes_;
  std::atomic<std::byte*> host_ = nullptr;
  /// 0 until it is asked for.
  std::atomic<std::uint64_t> version_ = 0;
  Block own_memory_;
  std::shared_ptr<void> owner_;
  bool is_borrowed_ = false, is_part_ = false;
  /// Guards the copies, and lets one thread download.
  std::mutex mutex_;
  std::vector<std::shared_ptr<DeviceCopy>> copies_;
};

inline Buffer allocate_buffer(std::uint64_t bytes) {
  return std::make_shared<Elements>(addressable(bytes));
}
/// The sizes must match.
void overwrite(const Buffer& buffer, std::span<const std::byte> bytes);
Buffer buffer_with(std::span<const std::byte> bytes);
/// A copy in the host's memory.
Buffer copy_of(const Buffer& buffer);

/// An input or output of a plan: a buffer, or else memory of the caller's.
struct External {
  External(std::byte* memory = nullptr) : address(memory) {}
  External(const Buffer& buffer);

  const std::byte* read_on_host() const {
    return elements != nullptr ? elements->read_on_host() : address;
  }
  std::byte* write_on_host() const {
    return elements != nullptr ? elements->write_on_host() : address;
  }

  Elements* elements = nullptr;
  /// Of the first element.
  std::byte* address = nullptr;
};

}  // namespace weft
