#include "backends/gpu/vulkan/timing.h"

#include <cstdint>
#include <memory>

#include "core/error.h"

namespace weft::gpu::vulkan {
namespace {

std::shared_ptr<VkQueryPool_T> create_timestamps(const Device& device, std::uint32_t count) {
  const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                   .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                   .queryCount = count};
  VkQueryPool pool = VK_NULL_HANDLE;
  device.check(device.vkCreateQueryPool(device.handle, &info, nullptr, &pool), "create timestamps");
  return {pool,
          [&device](VkQueryPool done) { device.vkDestroyQueryPool(device.handle, done, nullptr); }};
}

double seconds_between(const Adapter& adapter, std::uint64_t start, std::uint64_t end) {
  // A counter of few bits may wrap.
  const std::uint64_t ticks = (end - start) & (~std::uint64_t{0} >> (64 - adapter.timestamp_bits));
  return static_cast<double>(ticks) * adapter.properties.limits.timestampPeriod * 1e-9;
}

}  // namespace

std::vector<double> time_dispatches(const Device& device, Queue& queue,
                                    const std::vector<Dispatch>& dispatches) {
  if (device.adapter.timestamp_bits == 0)
    fail(device.name, "has no timestamps to time kernels with");
  std::vector<std::uint64_t> ticks(dispatches.size() + 1);
  const auto timestamps = create_timestamps(device, ticks.size());
  queue.wait_for(queue.run(dispatches, timestamps));
  device.check(
      device.vkGetQueryPoolResults(device.handle, timestamps.get(), 0, ticks.size(),
                                   ticks.size() * sizeof(ticks[0]), ticks.data(), sizeof(ticks[0]),
                                   VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
      "read timestamps");
  std::vector<double> seconds;
  for (std::size_t i = 0; i < dispatches.size(); ++i) {
    seconds.push_back(seconds_between(device.adapter, ticks[i], ticks[i + 1]));
  }
  return seconds;
}

}  // namespace weft::gpu::vulkan
