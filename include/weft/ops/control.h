#pragma once

#include <weft/detail/function_ref.h>
#include <weft/detail/tree.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

namespace weft {

/// Calls `fn` with x's value on every run, in program order, and returns x.
Tensor callback(const Tensor& x, std::function<void(const Tensor&)> fn);
/// x, but only once `other` has been computed, with any check or callback that leads to it.
Tensor after(const Tensor& x, const Tensor& other);

struct ScanOptions {
  /// Goes from the last entry to the first. Outputs stay in the order of the inputs.
  bool reverse = false;
  /// The number of steps, needed if there are no inputs.
  std::optional<std::int64_t> length = std::nullopt;
};

namespace detail {

struct Scanned {
  std::vector<Tensor> carries, outputs;
};
using ScanBody =
    FunctionRef<Scanned(std::span<const Tensor> carries, std::span<const Tensor> rows)>;

Scanned scan(ScanBody body, const std::vector<Tensor>& carries, const std::vector<Tensor>& inputs,
             const ScanOptions& options);

}  // namespace detail

/// A loop over the first axis of `inputs`, where `body(carry, row)` gives the pair of the next
/// carry and an output. The result is the pair of the last carry and the stacked outputs. Each of
/// these is a tensor or a tree of them. The body is traced and planned once, however many steps
/// there are.
template <class Body, class Carry, class Inputs>
auto scan(const Body& body, const Carry& carry, const Inputs& inputs,
          const ScanOptions& options = {}) {
  std::optional<std::decay_t<std::tuple_element_t<1, decltype(body(carry, inputs))>>> output;
  const auto flat_body = [&](std::span<const Tensor> carries, std::span<const Tensor> rows) {
    auto [next, y] = body(detail::with_tensors(carry, carries), detail::with_tensors(inputs, rows));
    return detail::Scanned{detail::tensors_of(next), detail::take_tensors(output.emplace(y))};
  };
  const auto [carries, outputs] =
      detail::scan(flat_body, detail::tensors_of(carry), detail::tensors_of(inputs), options);
  return std::pair(detail::with_tensors(carry, carries),
                   detail::with_tensors(std::move(output).value(), outputs));
}

}  // namespace weft
