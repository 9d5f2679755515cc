#include "backends/gpu/codegen/values.h"

#include <limits>

#include "core/error.h"

namespace weft::gpu {
namespace {

using fmt::format;
using ir::Binary;
using ir::Unary;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }
bool is_signed(DType dtype) { return dtype >= DType::i8; }
int bits_in(DType dtype) { return 8 * static_cast<int>(size_of(dtype)); }

/// Integers compute without a sign, so that they wrap.
Code wrapping(DType dtype, const Code& a, const char* symbol, const Code& b) {
  if (is_floating(dtype)) return format("({} {} {})", a, symbol, b);
  return format("{0}(u{1}({2}) {3} u{1}({4}))", type_of(dtype), bits_in(held_as(dtype)), a, symbol,
                b);
}

/// NaN wins, whichever it is.
Code extreme(DType dtype, const Code& a, const char* symbol, const Code& b) {
  const Code or_nan = is_floating(dtype) ? format(" || isnan({})", a) : "";
  return format("({0} {1} {2}{3} ? {0} : {2})", a, symbol, b, or_nan);
}

/// A count past the width shifts every bit out.
Code shift(DType dtype, const Code& a, bool left, const Code& count) {
  const Code zero = literal(0, dtype);
  const Code shifted = left ? wrapping(dtype, a, "<<", count) : format("({} >> i32({}))", a, count);
  const Code emptied =
      left || !is_signed(dtype) ? zero : format("({} >> {})", a, bits_in(dtype) - 1);
  return format("(u64({}) < u64({}) ? {} : {})", count, bits_in(dtype), shifted, emptied);
}

/// Saturates, and takes NaN to 0.
Code float_to_integer(DType from, DType to, const Code& x) {
  const ElementBits low = encode(-kInfinity, to), high = encode(kInfinity, to);
  const auto as_float = [&](ElementBits bits) { return literal(decode(bits, to), held_as(from)); };
  return format("(isnan({0}) ? {1} : {0} >= {2} ? {3} : {0} <= {4} ? {5} : {6}({0}))", x,
                literal(0, to), as_float(high), literal(to, high), as_float(low), literal(to, low),
                type_of(to));
}

}  // namespace

DType held_as(DType dtype) {
  if (size_of(dtype) >= 4) return dtype;
  return is_floating(dtype) ? DType::f32 : is_signed(dtype) ? DType::i32 : DType::u32;
}

Code stored_type_of(DType dtype) {
  return is_half(dtype) ? "u16" : dtype == DType::boolean ? "u8" : to_string(dtype);
}

Code from_stored(DType dtype, const Code& stored) {
  if (is_half(dtype)) return format("{}_of_bits(u32({}))", dtype, stored);
  return dtype == held_as(dtype) ? stored : format("{}({})", type_of(dtype), stored);
}

Code to_stored(DType dtype, const Code& value) {
  if (is_half(dtype)) return format("u16(bits_of_{}({}))", dtype, value);
  return dtype == held_as(dtype) ? value : format("{}({})", stored_type_of(dtype), value);
}

ElementBits held_bits(DType dtype, ElementBits bits) {
  return encode(decode(bits, dtype), held_as(dtype));
}

Code from_word(DType dtype, const Code& word) {
  const DType held = held_as(dtype);
  return format("{}{}(u{}({}))", held, is_floating(held) ? "_of_bits" : "", bits_in(held), word);
}

Code literal(DType dtype, ElementBits bits) {
  return from_word(dtype,
                   format("{:#x}u{}", held_bits(dtype, bits), size_of(dtype) == 8 ? "l" : ""));
}

Code narrowed(DType dtype, const Code& value) {
  if (dtype == held_as(dtype)) return value;
  if (is_half(dtype)) return format("{0}_of_bits(bits_of_{0}({1}))", dtype, value);
  if (dtype == DType::boolean) return format("u32({} != 0u)", value);
  return format("({0}(u32({1}) << {2}) >> {2})", type_of(dtype), value, 32 - bits_in(dtype));
}

Code apply(Unary::Kind kind, DType dtype, const Code& x) {
  const Code zero = literal(0, dtype);
  Code negated = is_floating(dtype) ? format("(-{})", x) : wrapping(dtype, zero, "-", x);
  if (kind == Unary::neg) return negated;
  if (kind == Unary::relu) return format("({0} < {1} ? {1} : {0})", x, zero);
  if (!is_floating(dtype)) return format("({0} < {1} ? {2} : {0})", x, zero, negated);
  return format("{}_{}({})", Unary{kind}.name(), type_of(dtype), x);
}

Code apply(Binary::Kind kind, DType dtype, const Code& a, const Code& b) {
  const auto call = [&](const char* name) {
    return format("{}_{}({}, {})", name, type_of(dtype), a, b);
  };
  const auto compare = [&](const char* symbol) { return format("u32({} {} {})", a, symbol, b); };
  // clang-format off
  switch (kind) {
    case Binary::add: return wrapping(dtype, a, "+", b);
    case Binary::sub: return wrapping(dtype, a, "-", b);
    case Binary::mul: return wrapping(dtype, a, "*", b);
    case Binary::maximum: return extreme(dtype, a, ">", b);
    case Binary::minimum: return extreme(dtype, a, "<", b);
    case Binary::div: return call("div");
    case Binary::fmod: return call("fmod");
    case Binary::pow: return call("pow");
    case Binary::atan2: return call("atan2");
    case Binary::bitwise_and: return wrapping(dtype, a, "&", b);
    case Binary::bitwise_or: return wrapping(dtype, a, "|", b);
    case Binary::bitwise_xor: return wrapping(dtype, a, "^", b);
    case Binary::shift_left: return shift(dtype, a, true, b);
    case Binary::shift_right: return shift(dtype, a, false, b);
    case Binary::equal: return compare("==");
    case Binary::not_equal: return compare("!=");
    case Binary::less: return compare("<");
    case Binary::less_equal: break;
  }
  // clang-format on
  return compare("<=");
}

Code combine(ir::Reduce::Kind kind, DType dtype, const Code& a, const Code& b) {
  constexpr std::array kSteps{Binary::add, Binary::mul, Binary::maximum, Binary::minimum};
  return apply(kSteps.at(kind), dtype, a, b);
}

Code multiply_add(DType dtype, const Code& a, const Code& b, const Code& c) {
  return is_floating(dtype) ? format("fma_{}({}, {}, {})", type_of(dtype), a, b, c)
                            : wrapping(dtype, wrapping(dtype, a, "*", b), "+", c);
}

Code cast(DType from, DType to, const Code& x, bool has_f64) {
  if (to == DType::boolean) return format("u32({} != {})", x, literal(0, from));
  if (is_floating(from) && is_integer(to)) return float_to_integer(from, to, x);
  const bool would_round_twice = is_half(to) && from != DType::f32 && size_of(from) >= 4;
  if (would_round_twice && has_f64) return format("sticky_f32(f64({}))", x);
  return format("{}({})", type_of(to), x);
}

}  // namespace weft::gpu
