#include "core/element.h"

#include <utility>

#include "core/error.h"

namespace weft {

ElementLoop cast_loop(DType from, DType to) {
  return visit_dtype(from, [&]<class From>(From) {
    return visit_dtype(to, []<class To>(To) -> ElementLoop {
      return [](const void* const* arguments, void* target, std::int64_t count) {
        const void* source = arguments[0];
        for (std::int64_t i = 0; i < count; ++i) {
          const auto value = load_element<From>(static_cast<const From*>(source) + i);
          const To converted = convert<To>(value);
          std::memcpy(static_cast<void*>(static_cast<To*>(target) + i), &converted, sizeof(To));
        }
      };
    });
  });
}

ElementBits encode(Scalar value, DType dtype) {
  ElementBits bits = 0;
  convert_elements(value.data(), value.dtype(), &bits, dtype, 1);
  return bits;
}

Scalar decode(ElementBits bits, DType dtype) {
  return visit_dtype(dtype, [&]<class T>(T) -> Scalar {
    using Plain = std::conditional_t<HalfFloat<T>, float, T>;
    return convert<Plain>(load_element<T>(&bits));
  });
}

void check_fits(std::string_view op, Scalar value, DType dtype) {
  const bool fits = visit_dtype(dtype, [&]<class T>(T) {
    if constexpr (Integer<T>) {
      return value.dtype() == DType::i64
                 ? std::in_range<T>(load_element<std::int64_t>(value.data()))
                 : std::in_range<T>(load_element<std::uint64_t>(value.data()));
    } else {
      return true;
    }
  });
  if (fits) return;
  fail(op, "the number {} does not fit in {}", element_to_string(value.data(), value.dtype()),
       dtype);
}

std::string element_to_string(const void* address, DType dtype) {
  return visit_dtype(dtype, [&]<class T>(T) {
    if constexpr (HalfFloat<T>) {
      return fmt::format("{:.5g}", static_cast<float>(load_element<T>(address)));
    } else {
      return fmt::format("{}", load_element<T>(address));
    }
  });
}

}  // namespace weft
