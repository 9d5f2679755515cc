#include "backends/gpu/cuda/devices.h"

#include <array>

#include "backends/gpu/cuda/compiler.h"
#include "backends/gpu/cuda/context.h"
#include "backends/gpu/cuda/driver.h"
#include "core/error.h"
#include "core/util.h"

namespace weft::gpu::cuda {
namespace {

void call(const auto& entry, auto... arguments) {
  check("cuda", entry.name(), entry(arguments...));
}

void require_recent_driver() {
  int version = 0;
  call(api().cuDriverGetVersion, &version);
  if (version / 1000 < CUDA_VERSION / 1000)
    fail("cuda", "needs a driver for CUDA {}, and the one installed is for CUDA {}",
         CUDA_VERSION / 1000, version / 1000);
}

std::string features_of(CUdevice device) {
  std::array<char, 256> model{};
  call(api().cuDeviceGetName, model.data(), static_cast<int>(model.size()), device);
  const int capability = compute_capability_of(device);
  // Rounded up, as the driver keeps a little for itself.
  const std::int64_t gigabytes = ceil_div(memory_of(device), 1 << 30);
  return fmt::format("{}, {} GB, compute capability {}.{}", model.data(), gigabytes,
                     capability / 10, capability % 10);
}

FoundDevice describe(int ordinal) {
  CUdevice device = 0;
  call(api().cuDeviceGet, &device, ordinal);
  const std::string name = fmt::format("cuda:{}", ordinal);
  return {name, features_of(device), [name, device] { return open_driver(name, device); }};
}

}  // namespace

std::vector<FoundDevice> find_devices() {
  call(api().cuInit, 0U);
  require_recent_driver();
  int count = 0;
  call(api().cuDeviceGetCount, &count);
  if (count == 0) fail("cuda", "the driver found no GPU");
  Compiler::require_library();
  std::vector<FoundDevice> devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) devices.push_back(describe(ordinal));
  return devices;
}

}  // namespace weft::gpu::cuda
