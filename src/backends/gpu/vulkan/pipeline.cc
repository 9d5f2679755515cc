#include "backends/gpu/vulkan/pipeline.h"

#include <cstdint>
#include <cstring>
#include <vector>

#include "core/error.h"

namespace weft::gpu::vulkan {
namespace {

constexpr std::uint32_t spirv_magic = 0x07230203;

VkShaderModule create_module(const Device& device, const std::string& spirv) {
  std::vector<std::uint32_t> words(spirv.size() / sizeof(std::uint32_t) + 1);
  std::memcpy(words.data(), spirv.data(), spirv.size());
  if (spirv.size() % sizeof(std::uint32_t) != 0 || words[0] != spirv_magic) {
    fail(device.name, "a kernel's binary is not SPIR-V");
  }
  const VkShaderModuleCreateInfo info{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = spirv.size(),
                                      .pCode = words.data()};
  VkShaderModule shader = VK_NULL_HANDLE;
  device.check(device.vkCreateShaderModule(device.handle, &info, nullptr, &shader),
               "read a kernel");
  return shader;
}

VkPipeline create_pipeline(const Device& device, const std::string& spirv) {
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = static_cast<std::uint32_t>(device.adapter.capabilities.subgroup)};
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .pNext = device.adapter.chooses_subgroup ? &subgroup : nullptr,
                .flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = create_module(device, spirv),
                .pName = "main"},
      .layout = device.layout};
  VkPipeline pipeline = VK_NULL_HANDLE;
  const VkResult result =
      device.vkCreateComputePipelines(device.handle, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline);
  device.vkDestroyShaderModule(device.handle, info.stage.module, nullptr);
  device.check(result, "load a kernel");
  return pipeline;
}

}  // namespace

ComputePipeline::ComputePipeline(const Device& device, const std::string& spirv)
    : handle(create_pipeline(device, spirv), [&device](VkPipeline pipeline) {
        device.vkDestroyPipeline(device.handle, pipeline, nullptr);
      }) {}

}  // namespace weft::gpu::vulkan
