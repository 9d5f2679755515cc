#include "backends/gpu/vulkan/compiler.h"

#include <glslang/build_info.h>

#include "backends/gpu/vulkan/glslang_module.h"
#include "core/error.h"
#include "core/shared_library.h"

namespace weft::gpu::vulkan {
namespace {

auto* load_compiler(const std::string& user) {
  decltype(weft_compile_glsl)* compile = nullptr;
  os::SharedLibrary(user, "libweft_glslang.so").find(compile, "weft_compile_glsl");
  return compile;
}

void assign_to_string(void* text, const char* bytes, std::size_t size) {
  static_cast<std::string*>(text)->assign(bytes, size);
}

}  // namespace

std::string glsl_compiler_identity() {
  return fmt::format("glslang {}.{}.{}, Vulkan 1.3, SPIR-V 1.5", GLSLANG_VERSION_MAJOR,
                     GLSLANG_VERSION_MINOR, GLSLANG_VERSION_PATCH);
}

std::string compile_glsl(const std::string& user, const std::string& source) {
  static auto* const compile = load_compiler(user);
  std::string output;
  if (!compile(source.c_str(), assign_to_string, &output)) {
    fail(user, "could not compile a kernel:\n{}", output);
  }
  return output;
}

}  // namespace weft::gpu::vulkan
