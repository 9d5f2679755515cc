#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <vector>

#include "support/inputs.h"

namespace weft::test {

/// A random program. Its leaves hold small whole numbers, and it applies an operation with a kink
/// or a jump only to values that are still exact, so rounding never decides which branch is taken.
struct RandomGraph {
  enum class Role : std::uint8_t { argument, variable, constant };

  /// A value that the caller supplies.
  struct Leaf {
    Sizes sizes;
    Role role;
    bool wants_gradient;
  };

  struct Step {
    std::string text;
    std::function<Tensor(const Tensors& leaves, const Tensors& earlier)> compute;
  };

  /// Assigns to the variable that is leaf `target`.
  struct Update {
    std::string text;
    std::size_t target;
    std::function<Tensor(const Tensors& leaves, const Tensors& gradients)> compute;
  };

  /// Whole numbers for each leaf.
  Tensors draw_leaves(DType dtype, std::uint64_t seed) const;
  Tensors outputs_from(const Tensors& values) const;

  std::vector<Leaf> leaves;
  std::vector<Step> steps;
  std::vector<std::size_t> outputs;
  std::vector<Update> updates;
};

std::ostream& operator<<(std::ostream& out, const RandomGraph& graph);

/// Small tensors of any rank, with many shared values.
RandomGraph small_random_graph(std::uint64_t seed);
/// A chain over a batch with enough work to be sliced, which also reaches across the batch.
RandomGraph batched_random_graph(std::uint64_t seed);

}  // namespace weft::test
