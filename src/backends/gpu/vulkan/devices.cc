#include "backends/gpu/vulkan/devices.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "backends/gpu/vulkan/adapter.h"
#include "backends/gpu/vulkan/instance.h"
#include "backends/gpu/vulkan/vulkan_driver.h"
#include "core/error.h"

namespace weft::gpu::vulkan {
namespace {

int rank(const Adapter& adapter) {
  switch (adapter.properties.deviceType) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU:
      return 0;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU:
      return 1;
    case VK_PHYSICAL_DEVICE_TYPE_CPU:
      return 3;
    default:
      return 2;
  }
}

double gigabytes(const VkPhysicalDeviceMemoryProperties& memory) {
  VkDeviceSize largest = 0;
  for (const VkMemoryHeap& heap : std::span(memory.memoryHeaps, memory.memoryHeapCount)) {
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0) largest = std::max(largest, heap.size);
  }
  return static_cast<double>(largest) / (1 << 30);
}

std::string describe(const Adapter& adapter) {
  const std::string_view model = adapter.properties.deviceName;
  if (!adapter.lacking.empty()) {
    return fmt::format("{}, which lacks {}", model, fmt::join(adapter.lacking, ", "));
  }
  return fmt::format("{}, {:.0f} GB, subgroups of {}{}{}", model, gigabytes(adapter.memory),
                     adapter.capabilities.subgroup, adapter.capabilities.has_f64 ? ", f64" : "",
                     adapter.capabilities.keeps_subnormals ? "" : ", may flush f32 subnormals");
}

std::vector<Adapter> find_adapters() {
  const auto handles = enumerate<VkPhysicalDevice>([](auto... list) {
    check("vulkan", instance().vkEnumeratePhysicalDevices(instance().handle, list...),
          "list the devices");
  });
  std::vector<Adapter> adapters;
  for (VkPhysicalDevice handle : handles) adapters.push_back(examine(handle));
  std::ranges::stable_sort(adapters, {}, rank);
  return adapters;
}

}  // namespace

std::vector<FoundDevice> find_devices() {
  std::vector<FoundDevice> found;
  for (const Adapter& adapter : find_adapters()) {
    const std::string name = fmt::format("vulkan:{}", found.size());
    const auto open = [name, adapter] {
      if (!adapter.lacking.empty()) fail(name, "cannot run on {}", describe(adapter));
      return open_driver(name, adapter);
    };
    found.push_back({name, describe(adapter), open});
  }
  if (found.empty()) fail("vulkan", "the installed drivers found no device");
  return found;
}

}  // namespace weft::gpu::vulkan
