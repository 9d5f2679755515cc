#include "support/devices.h"

#include <hwy/targets.h>
#include <weft/device.h>

#include <ostream>
#include <set>

namespace weft::test {
namespace {

std::int64_t forced_target = 0;

void select(const Device& device) {
  set_default_device(device.name);
  if (device.simd_target == forced_target) return;
  forced_target = device.simd_target;
  hwy::SetSupportedTargetsForTest(forced_target);
  hwy::GetChosenTarget().DeInit();
  release_caches();  // Cached plans hold the kernels of the previous target.
}

std::vector<Device> find_simd_targets() {
  std::vector<Device> found;
  for (const auto target :
       std::set<std::int64_t>{HWY_AVX3, HWY_AVX2, HWY_NEON, HWY_STATIC_TARGET}) {
    if ((hwy::SupportedTargets() & target) != 0) found.push_back({"cpu", target});
  }
  return found;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Device& device) {
  out << device.name;
  return device.simd_target == 0 ? out : out << '_' << hwy::TargetName(device.simd_target);
}

Device reference_device() { return {"reference"}; }

std::vector<Device> optimized_devices() {
  // Test registration asks first, before any test has narrowed the supported targets.
  static const std::vector<Device> found = find_simd_targets();
  return found;
}

std::vector<Device> all_devices() {
  std::vector<Device> all = optimized_devices();
  all.insert(all.begin(), reference_device());
  return all;
}

ScopedDevice::ScopedDevice(const Device& device) : previous_{default_device(), forced_target} {
  select(device);
}

ScopedDevice::~ScopedDevice() { select(previous_); }

ScopedThreads::ScopedThreads(int count) : previous_(num_threads()) { set_num_threads(count); }

ScopedThreads::~ScopedThreads() { set_num_threads(previous_); }

}  // namespace weft::test
