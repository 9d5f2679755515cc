#pragma once

#include <cstdint>
#include <type_traits>
#include <vector>

namespace weft {

#if defined(__EMSCRIPTEN__) && !defined(__EMSCRIPTEN_PTHREADS__)
inline constexpr bool kHasThreads = false;
#else
inline constexpr bool kHasThreads = true;
#endif

/// One lambda for each alternative of a variant.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

template <class T, class... Choices>
concept OneOf = (std::is_same_v<T, Choices> || ...);

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }

template <class T, class Range>
void append(std::vector<T>& to, const Range& more) {
  to.insert(to.end(), more.begin(), more.end());
}

/// `function` of each element.
template <class Range, class Function>
auto map_each(const Range& range, const Function& function) {
  std::vector<std::decay_t<decltype(function(*range.begin()))>> results;
  results.reserve(range.size());
  for (const auto& element : range) results.push_back(function(element));
  return results;
}

}  // namespace weft
