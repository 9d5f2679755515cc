#include "backends/gpu/vulkan/instance.h"

#include "backends/gpu/vulkan/validation.h"
#include "core/error.h"
#include "core/shared_library.h"

namespace weft::gpu::vulkan {
namespace {

VkInstance create_handle(PFN_vkGetInstanceProcAddr find) {
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "weft",
                                      .apiVersion = VK_API_VERSION_1_3};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};
  const bool validates = wants_validation();
  if (validates) request_validation(info);

  const auto create = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"));
  VkInstance handle = VK_NULL_HANDLE;
  check("vulkan", create(&info, nullptr, &handle),
        validates ? "start with the validation layer" : "start");
  if (validates) collect_validation_messages(handle, find);
  return handle;
}

Instance create_instance() {
  PFN_vkGetInstanceProcAddr find = nullptr;
  os::SharedLibrary("vulkan", "libvulkan.so.1").find(find, "vkGetInstanceProcAddr");
  Instance made;
  made.handle = create_handle(find);
  const auto require = [&](const char* function) {
    const PFN_vkVoidFunction found = find(made.handle, function);
    if (found == nullptr) fail("vulkan", "needs a newer loader, with {}", function);
    return found;
  };
#define WEFT_FIND(function) made.function = reinterpret_cast<PFN_##function>(require(#function));
  WEFT_VULKAN_INSTANCE_FUNCTIONS(WEFT_FIND)
#undef WEFT_FIND
  return made;
}

}  // namespace

const Instance& instance() {
  static const Instance only = create_instance();
  return only;
}

}  // namespace weft::gpu::vulkan
