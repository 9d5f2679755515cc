#include "backends/gpu/vulkan/validation.h"

#include <atomic>
#include <cstdlib>
#include <iterator>
#include <memory>
#include <string>

#include "core/error.h"

namespace weft::gpu::vulkan {
namespace {

/// Owns the message. A plain pointer has no destructor, so the layer may still call during exit.
std::atomic<std::string*> first_message = nullptr;

VKAPI_ATTR VkBool32 VKAPI_CALL keep_message(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                                            VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                                            const VkDebugUtilsMessengerCallbackDataEXT* data,
                                            void* /*context*/) {
  auto* const message = new std::string(data->pMessage);
  std::string* none = nullptr;
  if (!first_message.compare_exchange_strong(none, message)) delete message;
  return VK_FALSE;
}

}  // namespace

bool wants_validation() {
  const char* setting = std::getenv("WEFT_VULKAN_VALIDATION");
  return setting != nullptr && std::string_view(setting) == "1";
}

void request_validation(VkInstanceCreateInfo& info) {
  static constexpr const char* layer = "VK_LAYER_KHRONOS_validation";
  static constexpr const char* extensions[] = {VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
                                               VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
  static constexpr auto synchronization =
      VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  static constexpr VkValidationFeaturesEXT features{
      .sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
      .enabledValidationFeatureCount = 1,
      .pEnabledValidationFeatures = &synchronization};
  info.pNext = &features;
  info.enabledLayerCount = 1;
  info.ppEnabledLayerNames = &layer;
  info.enabledExtensionCount = std::size(extensions);
  info.ppEnabledExtensionNames = extensions;
}

void collect_validation_messages(VkInstance instance, PFN_vkGetInstanceProcAddr find) {
  // General messages are left out: they are the loader's remarks on other vendors' drivers.
  const VkDebugUtilsMessengerCreateInfoEXT info{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                         VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                     VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
      .pfnUserCallback = keep_message};
  const auto create = reinterpret_cast<PFN_vkCreateDebugUtilsMessengerEXT>(
      find(instance, "vkCreateDebugUtilsMessengerEXT"));
  VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
  check("vulkan", create(instance, &info, nullptr, &messenger), "listen to the validation layer");
}

void report_validation_messages(std::string_view where) {
  if (first_message.load(std::memory_order_relaxed) == nullptr) return;
  const std::unique_ptr<std::string> message(first_message.exchange(nullptr));
  if (message) fail(where, "the validation layer says: {}", *message);
}

}  // namespace weft::gpu::vulkan
