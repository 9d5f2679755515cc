#pragma once

// The fields of an options struct become keyword arguments, with the struct's own defaults.

#include <tuple>
#include <type_traits>
#include <utility>

#include "casters.h"

namespace weft::python {

using namespace nb::literals;

template <class Options, class T>
struct Keyword {
  const char* name;
  T Options::* field;

  auto annotation() const {
    if constexpr (std::is_pointer_v<T> || std::is_same_v<T, Tensor>) {
      return nb::arg(name) = nb::none();
    } else {
      return nb::arg(name) = Options{}.*field;
    }
  }
};
template <class Options, class T>
Keyword(const char*, T Options::*) -> Keyword<Options, T>;

/// A function of `fn`'s arguments, with the values of the keywords in place of the last.
template <class Result, class... Args, class... Owners, class... Values>
auto with_keywords(Result (*fn)(Args...), const Keyword<Owners, Values>&... keywords) {
  using All = std::tuple<Args...>;
  using Options = std::decay_t<std::tuple_element_t<sizeof...(Args) - 1, All>>;
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return [fn, keywords...](std::tuple_element_t<I, All>... leading, Values... values) {
      Options options;
      ((options.*keywords.field = std::move(values)), ...);
      return fn(leading..., options);
    };
  }(std::make_index_sequence<sizeof...(Args) - 1>());
}

/// Defines a function, or a method, whose last argument in C++ is an options struct.
template <class Scope, class Fn, class... Annotations, class... Keywords>
void define(Scope& scope, const char* name, Fn* fn, const std::tuple<Annotations...>& annotations,
            const Keywords&... keywords) {
  std::apply(
      [&](const auto&... each) {
        scope.def(name, with_keywords(fn, keywords...), each..., nb::kw_only(),
                  keywords.annotation()...);
      },
      annotations);
}

/// Names for functions that have one signature.
template <class Fn>
using Table = std::initializer_list<std::pair<const char*, Fn*>>;

}  // namespace weft::python
