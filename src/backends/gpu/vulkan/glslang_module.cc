#include "glslang_module.h"

#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

#include <string>
#include <vector>

namespace {

constexpr int glsl_version = 460;
constexpr int vulkan_dialect = 100;
constexpr auto rules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);

struct Result {
  /// Empty if the source has errors.
  std::vector<unsigned> spirv;
  std::string log;
};

/// glslang keeps one of each execution mode, so a kernel that asks for special values in f64 gets
/// the same for f32 here.
void keep_special_values_in_f32_too(std::vector<unsigned>& spirv) {
  constexpr unsigned header_words = 5, mode_with_one_operand = (4 << 16) | 16;
  constexpr unsigned signed_zero_inf_nan_preserve = 4461;
  for (auto at = spirv.begin() + header_words; at < spirv.end(); at += *at >> 16) {
    if (at[0] != mode_with_one_operand || at[2] != signed_zero_inf_nan_preserve || at[3] != 64)
      continue;
    spirv.insert(at, {at[0], at[1], at[2], 32});
    return;
  }
}

Result compile(const char* source) {
  [[maybe_unused]] static const bool initialized = glslang::InitializeProcess();

  glslang::TShader shader(EShLangCompute);
  shader.setStrings(&source, 1);
  shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan,
                     vulkan_dialect);
  shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_3);
  // From 1.6 on, a subgroup's size may vary unless the pipeline chooses it, which not all can.
  shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_5);
  if (!shader.parse(GetDefaultResources(), glsl_version, false, rules))
    return {{}, shader.getInfoLog()};

  glslang::TProgram program;
  program.addShader(&shader);
  if (!program.link(rules)) return {{}, program.getInfoLog()};

  // The default options run no optimizer: every driver has its own.
  Result result;
  spv::SpvBuildLogger logger;
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), result.spirv, &logger);
  if (!result.spirv.empty()) keep_special_values_in_f32_too(result.spirv);
  result.log = logger.getAllMessages();
  return result;
}

}  // namespace

bool weft_compile_glsl(const char* source, WeftReceiveBytes* receive, void* context) {
  const Result result = compile(source);
  if (result.spirv.empty()) {
    receive(context, result.log.data(), result.log.size());
    return false;
  }
  receive(context, reinterpret_cast<const char*>(result.spirv.data()),
          result.spirv.size() * sizeof(unsigned));
  return true;
}
