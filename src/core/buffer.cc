#include "core/buffer.h"

#include <algorithm>

namespace weft {

Elements::Elements(std::span<std::byte> memory, std::shared_ptr<void> owner)
    : bytes_(memory.size()), host_(memory.data()), owner_(std::move(owner)), is_borrowed_(!owner_) {
  // Empty memory may have no address, but null would mean that it is not on the host.
  if (memory.data() == nullptr) write_on_host();
}

Buffer Elements::part_of(const Buffer& whole, std::size_t offset, std::size_t bytes) {
  if (bytes == whole->bytes_) return whole;
  Buffer part = allocate_buffer(bytes);
  const std::scoped_lock lock(whole->mutex_);
  part->is_part_ = true;
  part->owner_ = whole;
  if (whole->is_on_host()) part->host_ = whole->host_ + offset;
  for (const auto& copy : whole->copies_) part->copies_.push_back(copy->part(offset, bytes));
  return part;
}

bool Elements::is_exclusive() const {
  if (!owner_) return true;
  return has_holders(owner_, 1) &&
         (!is_part_ || static_cast<const Elements*>(owner_.get())->is_exclusive());
}

std::uint64_t Elements::version() {
  static std::atomic<std::uint64_t> last = 0;
  std::uint64_t none = 0;
  if (version_ == none) version_.compare_exchange_strong(none, ++last);
  return version_;
}

const std::byte* Elements::download() {
  const std::scoped_lock lock(mutex_);
  if (is_on_host()) return host_;
  Block memory = allocate_block(bytes_);
  if (!copies_.empty()) copies_.front()->download({memory.get(), bytes_});
  own_memory_ = std::move(memory);
  return host_ = own_memory_.get();
}

std::byte* Elements::write_on_host() {
  if (!is_on_host()) {
    own_memory_ = allocate_block(bytes_);
    host_ = own_memory_.get();
  }
  copies_.clear();
  version_.store(0, std::memory_order_relaxed);
  return host_;
}

std::shared_ptr<DeviceCopy> Elements::copy_on(const void* device) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(copies_, device, &DeviceCopy::device);
  return found == copies_.end() ? nullptr : *found;
}

void Elements::add_copy(std::shared_ptr<DeviceCopy> copy) {
  const std::scoped_lock lock(mutex_);
  copies_.push_back(std::move(copy));
}

void Elements::write_on_device(std::shared_ptr<DeviceCopy> copy) {
  copies_.clear();
  copies_.push_back(std::move(copy));
  host_ = nullptr;
  own_memory_ = nullptr;
  owner_ = nullptr;
  version_ = 0;
}

void overwrite(const Buffer& buffer, std::span<const std::byte> bytes) {
  // Not ranges::copy, which libstdc++ 12 runs a byte at a time when the source is const.
  std::copy_n(bytes.data(), bytes.size(), buffer->write_on_host());
}

Buffer buffer_with(std::span<const std::byte> bytes) {
  Buffer buffer = allocate_buffer(bytes.size());
  overwrite(buffer, bytes);
  return buffer;
}

Buffer copy_of(const Buffer& buffer) {
  return buffer_with({buffer->read_on_host(), buffer->bytes()});
}

External::External(const Buffer& buffer) {
  if (buffer && buffer->is_borrowed()) {
    address = const_cast<std::byte*>(buffer->read_on_host());
  } else {
    elements = buffer.get();
  }
}

}  // namespace weft
