#pragma once

#include <weft/device.h>

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace weft::test {

/// A device, and for the CPU the Highway target to force (0 for the best).
struct Device {
  std::string name;
  std::int64_t simd_target = 0;
};

/// Prints "reference", "cpu_AVX2" and so on, which are valid in test names.
std::ostream& operator<<(std::ostream& out, const Device& device);

Device reference_device();
/// Those that WEFT_TEST_DEVICES names, else the CPU on each SIMD target that this machine can run.
std::vector<Device> optimized_devices();
std::vector<Device> all_devices();
std::vector<Device> chosen_gpus();
bool is_gpu(const std::string& device);

/// Makes a device the default while it lives. Tensors are lazy, so read or `eval` them meanwhile.
class ScopedDevice {
 public:
  explicit ScopedDevice(const Device& device);
  ScopedDevice(const ScopedDevice&) = delete;
  ScopedDevice& operator=(const ScopedDevice&) = delete;
  ~ScopedDevice();

 private:
  Device previous_;
};

/// Sets the thread count while it lives.
class ScopedThreads {
 public:
  explicit ScopedThreads(int count);
  ScopedThreads(const ScopedThreads&) = delete;
  ScopedThreads& operator=(const ScopedThreads&) = delete;
  ~ScopedThreads();

 private:
  int previous_;
};

/// Sets the precision while it lives.
class ScopedPrecision {
 public:
  explicit ScopedPrecision(Precision precision) { set_precision(precision); }
  ScopedPrecision(const ScopedPrecision&) = delete;
  ScopedPrecision& operator=(const ScopedPrecision&) = delete;
  ~ScopedPrecision() { set_precision(Precision::f32); }
};

}  // namespace weft::test
