#include "backends/gpu/codegen/dialects.h"
#include "core/error.h"

namespace weft::gpu {
namespace {

// The 16-bit floats round as core/half.h does.
constexpr std::string_view kConversions = R"(FN u32 bits_of_f16(f32 x) {
  u32 magnitude = bits_of_f32(x) & 0x7FFFFFFFu;
  u32 bits = min((magnitude - 0x38000000u + 0xFFFu + ((magnitude >> 13) & 1u)) >> 13, 0x7C00u);
  EXACT f32 on_grid = f32_of_bits(magnitude) + 0.5f;
  if (magnitude < 0x38800000u) bits = bits_of_f32(on_grid) - 0x3F000000u;
  return ((bits_of_f32(x) >> 16) & 0x8000u) | (magnitude > 0x7F800000u ? 0x7E00u : bits);
}

FN f32 f16_of_bits(u32 bits) {
  u32 magnitude = bits & 0x7FFFu;
  u32 word = (magnitude << 13) + (magnitude >= 0x7C00u ? 0x70000000u : 0x38000000u);
  if (magnitude < 0x400u) word = bits_of_f32(f32(magnitude) * f32_of_bits(0x33800000u));
  return f32_of_bits(word | ((bits & 0x8000u) << 16));
}

FN u32 bits_of_bf16(f32 x) {
  u32 word = bits_of_f32(x);
  bool is_nan = (word & 0x7FFFFFFFu) > 0x7F800000u;
  return is_nan ? (word >> 16) | 0x40u : (word + 0x7FFFu + ((word >> 16) & 1u)) >> 16;
}

FN f32 bf16_of_bits(u32 bits) { return f32_of_bits(bits << 16); }

// Rounds to odd, after which rounding again is as good as rounding once.
FN f32 sticky_f32(f64 x) {
  EXACT f32 near = f32(x);
  EXACT f64 back = f64(near);
  if (back == x || isnan(x)) return near;
  return f32_of_bits((bits_of_f32(near) - (abs_f64(back) > abs_f64(x) ? 1u : 0u)) | 1u);
}

FN u64 swap_u64(u64 x, i32 lanes) {
  return (u64(swap_u32(u32(x >> 32), lanes)) << 32) | u64(swap_u32(u32(x), lanes));
}

FN i32 swap_i32(i32 x, i32 lanes) { return i32(swap_u32(u32(x), lanes)); }

FN i64 swap_i64(i64 x, i32 lanes) { return i64(swap_u64(u64(x), lanes)); }

FN f32 swap_f32(f32 x, i32 lanes) { return f32_of_bits(swap_u32(bits_of_f32(x), lanes)); }

FN f64 swap_f64(f64 x, i32 lanes) { return f64_of_bits(swap_u64(bits_of_f64(x), lanes)); }

)";

// {0} is the type, and {1} the unsigned one. The results are those of host/arithmetic.h.
constexpr std::string_view kIntegerArithmetic = R"(FN {0} div_{0}({0} a, {0} b) {{
  {1} quotient = (a < {0}(0) ? {1}(0) - {1}(a) : {1}(a)) /
                 (b < {0}(0) ? {1}(0) - {1}(b) : b == {0}(0) ? {1}(1) : {1}(b));
  return b == {0}(0) ? {0}(0) : {0}((a < {0}(0)) != (b < {0}(0)) ? {1}(0) - quotient : quotient);
}}

FN {0} fmod_{0}({0} a, {0} b) {{
  return b == {0}(0) ? {0}(0) : {0}({1}(a) - {1}(div_{0}(a, b)) * {1}(b));
}}

FN {0} pow_{0}({0} base, {0} exponent) {{
  if (exponent < {0}(0) && base != {0}(1) && {1}(base) != ~{1}(0)) return {0}(0);
  {1} result = {1}(1), factor = {1}(base);
  for ({1} left = {1}(exponent); left != {1}(0); left >>= 1) {{
    if ((left & {1}(1)) != {1}(0)) result *= factor;
    factor *= factor;
  }}
  return {0}(result);
}}

)";

// {0} is the width. It gives an unsigned number with the order in which sorts put floats.
constexpr std::string_view kFloatOrder = R"(FN u{0} ordered_f{0}(f{0} x) {{
  u{0} bits = bits_of_f{0}(x), top = u{0}(1) << ({0} - 1);
  return isnan(x) ? ~u{0}(0) : bits > top ? ~bits : bits | top;
}}

)";

}  // namespace

std::string common_functions() {
  std::string text(kConversions);
  for (const int bits : {32, 64}) {
    for (const char sign : {'i', 'u'})
      text += fmt::format(kIntegerArithmetic, fmt::format("{}{}", sign, bits),
                          fmt::format("u{}", bits));
    text += fmt::format(kFloatOrder, bits);
  }
  return text;
}

}  // namespace weft::gpu
