// Stands in for this folder when the build has WEFT_GPU off.

#include "backends/gpu/backend.h"
#include "core/error.h"

namespace weft::gpu {

std::vector<DeviceInfo> devices() { return {}; }

const plan::Backend* find_backend(std::string_view where, const std::string& name) {
  if (name.starts_with("cuda") || name.starts_with("vulkan"))
    fail(where, "there is no device \"{}\": weft was built with WEFT_GPU off", name);
  return nullptr;
}

std::vector<const plan::Backend*> open_backends() { return {}; }

}  // namespace weft::gpu
