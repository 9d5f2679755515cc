#include <weft/dtype.h>

#include <array>

#include "core/element.h"

namespace weft {

std::size_t size_of(DType dtype) {
  return visit_dtype(dtype, []<class T>(T) { return sizeof(T); });
}

std::string to_string(DType dtype) {
  static constexpr std::array kNames = {"bool", "u8",  "u16", "u32",  "u64", "i8", "i16",
                                        "i32",  "i64", "f16", "bf16", "f32", "f64"};
  return kNames.at(static_cast<std::size_t>(dtype));
}

}  // namespace weft
