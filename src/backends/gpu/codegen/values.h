#pragma once

// The code for one element's arithmetic. A value is held in f32, f64, or an integer of 32 or 64
// bits, and is rounded or wrapped to its own dtype after each operation, as on the host.

#include <string>
#include <vector>

#include "plan/kernel.h"

namespace weft::gpu {

using Code = std::string;

/// The dtype that holds values of this one.
DType held_as(DType dtype);
/// Its name in a kernel.
inline Code type_of(DType dtype) { return to_string(held_as(dtype)); }
/// The name of what lies in memory.
Code stored_type_of(DType dtype);

Code from_stored(DType dtype, const Code& stored);
Code to_stored(DType dtype, const Code& value);

/// The bits of a value as it is held, and the value that a u64 with such bits stands for.
ElementBits held_bits(DType dtype, ElementBits bits);
Code from_word(DType dtype, const Code& word);
Code literal(DType dtype, ElementBits bits);
inline Code literal(Scalar value, DType dtype) { return literal(dtype, encode(value, dtype)); }
/// Rounds or wraps what was computed in the holding type.
Code narrowed(DType dtype, const Code& value);

// Operands must be names, since they may be repeated. Results are not yet narrowed.
Code apply(ir::Unary::Kind kind, DType dtype, const Code& x);
Code apply(ir::Binary::Kind kind, DType dtype, const Code& a, const Code& b);
Code combine(ir::Reduce::Kind kind, DType dtype, const Code& a, const Code& b);
/// a * b + c, fused where that is quicker.
Code multiply_add(DType dtype, const Code& a, const Code& b, const Code& c);
Code cast(DType from, DType to, const Code& x, bool has_f64);

}  // namespace weft::gpu
