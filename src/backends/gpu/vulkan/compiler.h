#pragma once

#include <string>

namespace weft::gpu::vulkan {

/// It does not load the compiler, so a program whose kernels are all cached never does.
std::string glsl_compiler_identity();

/// Returns SPIR-V. An Error bears the name `user`.
std::string compile_glsl(const std::string& user, const std::string& source);

}  // namespace weft::gpu::vulkan
