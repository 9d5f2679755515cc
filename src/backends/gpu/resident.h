#pragma once

#include "backends/gpu/device.h"
#include "core/buffer.h"

namespace weft::gpu {

/// A tensor's elements on a GPU, aligned to 16 bytes.
class Resident final : public DeviceCopy {
 public:
  Resident(Device& device, std::size_t bytes) : Resident(device, device.pool.take(bytes), 0) {}
  Resident(Device& device, DeviceBlock block, std::size_t offset)
      : device_(device), block_(std::move(block)), offset_(offset) {}

  /// The copy that the elements have on this device, or null.
  static std::shared_ptr<Resident> find(Device& device, Elements& elements);
  /// The same, uploaded if there is none.
  static std::shared_ptr<Resident> of(Device& device, Elements& elements);

  Address address() const { return *block_ + offset_; }

  const void* device() const override { return &device_; }
  void download(std::span<std::byte> to) const override;
  std::shared_ptr<DeviceCopy> part(std::size_t offset, std::size_t bytes) const override;

  Doubt doubt;

 private:
  Device& device_;
  DeviceBlock block_;
  std::size_t offset_;
};

}  // namespace weft::gpu
