#pragma once

#include <weft/ops/elementwise.h>

#include <optional>
#include <string_view>
#include <vector>

namespace weft {

/// The matrix product. Leading axes broadcast, and 1-D operands follow NumPy's rules.
Tensor matmul(const Tensor& a, const Tensor& b);
/// x [..., in] times the transpose of weight [out, in], plus bias [out] if there is one.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});
/// Einstein summation, such as "bij,bjk->bik", with "..." and implicit outputs as in NumPy.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

/// Keys and values may have fewer heads than the queries, and then serve equal groups of them.
struct AttentionOptions {
  /// Broadcasts to [..., queries, keys]. A bool mask says what may be seen; a floating one is
  /// added.
  Tensor mask = {};
  /// Query i sees keys 0 to i. With `key_length`, the queries are the last of that many positions.
  bool causal = false;
  /// 1 / sqrt(the queries' last size) by default.
  std::optional<double> scale = std::nullopt;
  /// An integer scalar: only this many keys are in use, and what the others hold has no effect.
  std::optional<Operand> key_length = std::nullopt;
  /// The share of the weights to drop, so it must be 0 outside training.
  double dropout = 0;
};

/// softmax(q k^T * scale) v over [..., heads, length, size]; zeros for a row that sees no key.
Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v,
                 const AttentionOptions& options = {});

struct RotaryOptions {
  double base = 10'000;
  /// The position of the first row: an integer scalar, which may change between runs of one plan.
  Operand offset = 0;
};

/// Rotary positions, for queries and keys [..., length, size]. Elements i and i + size / 2 of each
/// row turn together, by its position times base^(-2 i / size).
Tensor rotary(const Tensor& x, const RotaryOptions& options = {});

}  // namespace weft
