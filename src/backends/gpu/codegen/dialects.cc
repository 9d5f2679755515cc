#include "backends/gpu/codegen/dialects.h"

#include <algorithm>
#include <cctype>
#include <ranges>
#include <unordered_set>

#include "core/error.h"

namespace weft::gpu {
namespace {

// A Four is copied by its parts, or NVRTC 13.0 never finishes optimizing the attention kernel. In
// the device's memory it is a Stored, which is copied whole and so moves in one instruction.
constexpr std::string_view kCudaHead = R"(
typedef float f32; typedef double f64;
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;
typedef unsigned long long u64;
#define FN __device__ __forceinline__
template <class T> struct alignas(16) Stored { T x, y, z, w; };
template <class T> struct alignas(16) Four {
  Four() = default;
  FN Four(T a, T b, T c, T d) : x(a), y(b), z(c), w(d) {}
  FN Four(const Four& o) : x(o.x), y(o.y), z(o.z), w(o.w) {}
  FN Four(Stored<T> o) : x(o.x), y(o.y), z(o.z), w(o.w) {}
  FN operator Stored<T>() const { return {x, y, z, w}; }
  T x, y, z, w;
};
typedef Four<f32> f32x4; typedef Four<f64> f64x4; typedef Four<i32> i32x4;
typedef Four<u32> u32x4; typedef Four<i64> i64x4; typedef Four<u64> u64x4;
#define EXACT
#define THREAD i32(threadIdx.x)
#define GROUP I(blockIdx.x)
#define BARRIER() __syncthreads()
#define UNROLL _Pragma("unroll")
#define UNROLL_SOME _Pragma("unroll 8")
#define ROLLED _Pragma("unroll 1")
#define bits_of_f32 __float_as_uint
#define f32_of_bits __uint_as_float
#define bits_of_f64(x) u64(__double_as_longlong(x))
#define f64_of_bits(x) __longlong_as_double(i64(x))
#define swap_u32(x, lanes) __shfl_xor_sync(0xFFFFFFFFu, x, lanes)
#define claim(flag) (atomicExch(&flag, 1u) == 0u)
)";

// A kernel lets the next one start early, and waits for the last before it touches any operand.
constexpr std::string_view kCudaEntry = R"(
extern "C" __global__ void __launch_bounds__(THREADS) weft_kernel(u64 arguments) {
  Kernel kernel;
  kernel.start(arguments);
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  kernel.enter();
}
)";

constexpr std::string_view kGlslHead = R"(#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_KHR_shader_subgroup_shuffle : require
#define f32 float
#define f64 double
#define i8 int8_t
#define i16 int16_t
#define i32 int
#define i64 int64_t
#define u8 uint8_t
#define u16 uint16_t
#define u32 uint
#define u64 uint64_t
#define f32x4 vec4
#define f64x4 dvec4
#define i32x4 ivec4
#define u32x4 uvec4
#define i64x4 i64vec4
#define u64x4 u64vec4
#define FN
#define EXACT precise
#define THREAD i32(gl_SubgroupID * SUBGROUP + gl_SubgroupInvocationID)
#define GROUP (I(gl_WorkGroupID.y) * I(gl_NumWorkGroups.x) + I(gl_WorkGroupID.x))
#define BARRIER() barrier()
#define UNROLL [[unroll]]
#define UNROLL_SOME
#define ROLLED [[dont_unroll]]
#define f32_of_bits uintBitsToFloat
#define f64_of_bits uint64BitsToDouble
#define abs_f32 abs
#define abs_f64 abs
#define fma_f32 fma
#define fma_f64 fma
#define swap_u32(x, lanes) subgroupShuffleXor(x, u32(lanes))
#define claim(flag) (atomicExchange(flag, 1u) == 0u)
)";

constexpr std::string_view kGlslEntry = R"(
layout(local_size_x = THREADS) in;
layout(push_constant) uniform Parameters { u64 arguments; };
void main() {
  start(arguments);
  enter();
}
)";

std::string cuda_math() {
  std::string text;
  for (const auto& [type, suffix] : {std::pair("f32", "f"), std::pair("f64", "")}) {
    const auto add = [&](std::string_view name, std::string_view parameters,
                         const std::string& value) {
      text += fmt::format("FN {0} {1}_{0}({2}) {{ return {3}; }}\n\n", type, name,
                          fmt::format(fmt::runtime(parameters), type),
                          fmt::format(fmt::runtime(value), suffix, type));
    };
    for (const std::string name :
         {"exp",   "expm1", "log",  "log1p", "log2",  "log10", "sin",  "cos",
          "tan",   "asin",  "acos", "atan",  "sinh",  "cosh",  "tanh", "asinh",
          "acosh", "atanh", "erf",  "sqrt",  "floor", "ceil",  "trunc"})
      add(name, "{0} x", name + "{0}(x)");
    add("round", "{0} x", "rint{0}(x)");
    add("abs", "{0} x", "fabs{0}(x)");
    add("gelu", "{0} x", "x * normcdf{0}(x)");
    add("sigmoid", "{0} x", "(x < 0 ? exp{0}(x) : {1}(1)) / (1 + exp{0}(-fabs{0}(x)))");
    for (const std::string name : {"fmod", "pow", "atan2"})
      add(name, "{0} a, {0} b", name + "{0}(a, b)");
    add("div", "{0} a, {0} b", "a / b");
    add("fma", "{0} a, {0} b, {0} c", "fma{0}(a, b, c)");
  }
  return text + R"(FN u32 bits_of_f16(f32 x) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

FN f32 f16_of_bits(u32 bits) {
  f32 x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(u16(bits)));
  return x;
})";
}

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

using Names = std::unordered_set<std::string_view>;

void add_names(Names& names, std::string_view text) {
  for (auto start = text.begin(); start != text.end();) {
    const auto end = std::find_if_not(start, text.end(), is_name_character);
    names.emplace(start, end);
    start = std::find_if(end, text.end(), is_name_character);
  }
}

/// Functions, of which a kernel gets only those that it needs: compiling is the slow part.
class Library {
 public:
  /// Of two functions with one name, the first counts.
  explicit Library(std::string text) : text_(std::move(text)) {
    Names known;
    for (std::size_t start = 0; start < text_.size();) {
      const std::size_t end = std::min(text_.find("\n\n", start), text_.size());
      const auto paragraph = std::string_view(text_).substr(start, end - start);
      const std::string_view name = name_of(paragraph);
      if (!name.empty() && known.insert(name).second) functions_.push_back({name, paragraph});
      start = end + 2;
    }
  }

  std::string needed_by(Names names) const {
    std::string text;
    for (const auto& [name, definition] : std::views::reverse(functions_)) {
      if (!names.contains(name)) continue;
      add_names(names, definition);
      text = fmt::format("{}\n{}", definition, text);
    }
    return text;
  }

 private:
  struct Function {
    std::string_view name, definition;
  };

  static std::string_view name_of(std::string_view paragraph) {
    while (paragraph.starts_with("//") || paragraph.starts_with('\n'))
      paragraph.remove_prefix(paragraph.find('\n') + 1);
    const std::string_view head = paragraph.substr(0, paragraph.find('('));
    return head.substr(head.rfind(' ') + 1);
  }

  std::string text_;
  std::vector<Function> functions_;
};

std::string with_common_functions(const std::string& own) {
  return own + "\n\n" + common_functions();
}

std::string declare_shared(std::string_view declarations, std::string_view keyword) {
  std::string text;
  for (const auto line : std::views::split(declarations, '\n')) {
    if (!line.empty())
      text += fmt::format("{} {}\n", keyword, std::string_view(line.begin(), line.end()));
  }
  return text;
}

int bytes_in(std::string_view type) {
  return std::stoi(std::string(type.substr(1))) / 8 * (type.ends_with("x4") ? 4 : 1);
}

/// Without these, Vulkan lets a compiler assume that there are no infinities or NaN.
std::string float_controls(const Capabilities& device, bool uses_f64) {
  constexpr int kDenormPreserve = 4459, kSignedZeroInfNanPreserve = 4461, kToCapability = 5;
  std::string text;
  const auto ask = [&](int mode, int bits) {
    text += fmt::format("spirv_execution_mode(capabilities = [{}], {}, {});\n",
                        mode + kToCapability, mode, bits);
  };
  if (device.keeps_subnormals) ask(kDenormPreserve, 32);
  if (device.keeps_special_values) ask(kSignedZeroInfNanPreserve, uses_f64 ? 64 : 32);
  return text;
}

std::string references_to(const std::set<std::string>& types) {
  std::string text;
  for (const std::string& type : types) {
    text += fmt::format(
        "layout(buffer_reference, std430, buffer_reference_align = {1}) buffer At_{0} {{ {0} v; "
        "}};\n",
        type, bytes_in(type));
  }
  return text;
}

}  // namespace

std::string frame(const SourceParts& parts, const Capabilities& device) {
  const std::string definitions = fmt::format(
      "#define THREADS {0}\n#define I i{1}\n#define U u{1}\n#define DIV(a, b) I(U(a) / U(b))\n"
      "#define MOD(a, b) I(U(a) % U(b))\n{2}",
      parts.threads, parts.has_wide_indices ? 64 : 32, parts.definitions);
  Names names;
  for (const std::string* text : {&parts.definitions, &parts.members}) add_names(names, *text);
  if (device.language == Language::cuda) {
    static const auto* const library = new Library(with_common_functions(cuda_math()));
    return fmt::format("{}{}{}{}struct Kernel {{\n{}}};{}", kCudaHead, library->needed_by(names),
                       definitions, declare_shared(parts.shared, "__shared__"), parts.members,
                       kCudaEntry);
  }
  static const auto* const library = new Library(with_common_functions(glsl_math()));
  return fmt::format("{}#define SUBGROUP {}\n{}{}{}{}{}{}{}", kGlslHead, device.subgroup,
                     float_controls(device, names.contains("f64")),
                     references_to(parts.stored_types), library->needed_by(names), definitions,
                     declare_shared(parts.shared, "shared"), parts.members, kGlslEntry);
}

std::string element_at(Language language, std::string_view type, std::string_view address,
                       std::string_view offset) {
  // A vector's offset counts its elements too.
  const std::string_view element = type.substr(0, type.find('x'));
  const std::string place =
      fmt::format("{} + u64(i64({}) * {})", address, offset, bytes_in(element));
  if (language == Language::glsl) return fmt::format("At_{}({}).v", type, place);
  return fmt::format("(*({}*)__cvta_global_to_generic({}))",
                     element == type ? std::string(type) : fmt::format("Stored<{}>", element),
                     place);
}

}  // namespace weft::gpu
