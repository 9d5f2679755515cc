#pragma once

#include <weft/dtype.h>

#include <array>

namespace weft::test {

inline constexpr std::array kEachIntegerDType{DType::u8, DType::u16, DType::u32, DType::u64,
                                              DType::i8, DType::i16, DType::i32, DType::i64};
inline constexpr std::array kEachNumericDType{DType::u8,  DType::u16,  DType::u32, DType::u64,
                                              DType::i8,  DType::i16,  DType::i32, DType::i64,
                                              DType::f16, DType::bf16, DType::f32, DType::f64};

}  // namespace weft::test
