#pragma once

#include <weft/variable.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "support/inputs.h"

namespace weft::test {

/// A random program. Its leaves hold small whole numbers, and it applies an operation with a kink
/// or a jump only to values that are still exact, so rounding never decides which branch is taken.
struct RandomGraph {
  enum class Role : std::uint8_t { argument, variable, constant };

  static constexpr double kLeafBound = 2;

  /// A value that the caller supplies.
  struct Leaf {
    Sizes sizes;
    Role role;
    bool wants_gradient;
  };

  /// Reads a leaf, or computes a value from those of earlier steps.
  struct Step {
    std::string text;
    std::optional<std::size_t> leaf = std::nullopt;
    std::vector<std::size_t> operands = {};
    std::function<Tensor(const Tensors& operands)> compute = nullptr;
    bool branches = false;
    bool exact = true;
  };

  /// Writes the variable that is leaf `target`. The leaves are as they were before any update.
  struct Update {
    using Apply = std::function<void(Variable&, const Tensors& leaves, const Tensors& gradients)>;

    std::string text;
    std::size_t target;
    Apply apply;
  };

  /// Whole numbers for each leaf.
  Tensors draw_leaves(DType dtype, std::uint64_t seed) const;
  /// With `jitter`, each gradient and each inexact value moves by a few ulp, as another order of
  /// rounding might move it. Random steps draw from the default generator.
  Tensors outputs_from(const Tensors& values, std::optional<Dice> jitter = {}) const;

  std::vector<Leaf> leaves;
  std::vector<Step> steps;
  std::vector<std::size_t> outputs;
  std::vector<Update> updates;
  /// The names of the makers of its steps and updates.
  std::set<std::string> makers;
};

std::ostream& operator<<(std::ostream& out, const RandomGraph& graph);

/// Small tensors of any rank, with many shared values. Successive seeds start with each maker in
/// turn.
RandomGraph small_random_graph(std::uint64_t seed);
/// A chain over a batch with enough work to be sliced, which also reaches across the batch.
RandomGraph batched_random_graph(std::uint64_t seed);
/// Every name that `makers` can hold in a small graph.
std::set<std::string> maker_names();

}  // namespace weft::test
