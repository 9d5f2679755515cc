#pragma once

// The parts of the case table, and the words in which their rows are written. Rows go by line,
// however long, so the formatter is turned off around them.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <weft/ops.h>
#include <weft/random.h>

#include <string>
#include <utility>
#include <vector>

#include "support/case_table.h"

namespace weft::test {

void add_creation(CaseTable& table);
void add_elementwise(CaseTable& table);
void add_reductions(CaseTable& table);
void add_shapes(CaseTable& table);
void add_indexing(CaseTable& table);
void add_products(CaseTable& table);
void add_convolutions(CaseTable& table);
void add_resampling(CaseTable& table);
void add_learning(CaseTable& table);
void add_recurrent(CaseTable& table);

using enum DType;
using In = const Tensors&;

// Not inline, since on WebAssembly those may be made after the constants that are built from them.
const DTypes kWide{f32, f64};
const DTypes kFloats{f32, f64, f16, bf16};
const DTypes kIntegers{u8, u16, u32, u64, i8, i16, i32, i64};
const DTypes kBits{u8, u16, u32, u64, i8, i16, i32, i64, boolean};
const DTypes kNumbers{f32, f64, f16, bf16, u8, u16, u32, u64, i8, i16, i32, i64};
const DTypes kAll{f32, f64, f16, bf16, u8, u16, u32, u64, i8, i16, i32, i64, boolean};
/// What is timed besides f32.
const DTypes kOtherFloats{f16, bf16, f64};
const DTypes kOtherNumbers{f16, bf16, f64, i32, i64};

/// Odd, and with rows longer than two vectors.
const Sizes kMatrix{7, 37};

inline Input of(Sizes sizes, double low = -1, double high = 1) {
  return {std::move(sizes), low, high};
}
inline Input with(Sizes sizes, std::vector<double> specials) {
  return {.sizes = std::move(sizes), .specials = std::move(specials)};
}
inline Input indices(Sizes sizes, double low, double high, DType dtype = i64) {
  return {std::move(sizes), low, high, dtype};
}
inline Input mask(Sizes sizes) { return indices(std::move(sizes), 0, 1, boolean); }
inline Input distinct(Input input) {
  input.distinct = true;
  return input;
}
inline Input constant(Input input) {
  input.constant = true;
  return input;
}

// These spell a setting for the PyTorch expression.
inline std::string python(bool flag) { return flag ? "True" : "False"; }
inline std::string python(const PerAxis& setting) {
  return setting.values.size() == 1 ? fmt::format("{}", setting.values[0])
                                    : fmt::format("{}", setting.values);
}

}  // namespace weft::test
