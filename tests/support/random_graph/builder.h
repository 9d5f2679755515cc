#pragma once

// Grows a random graph a step at a time, and refuses a step that rounding could send the wrong way.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/random_graph.h"

namespace weft::test::graphs {

using In = const Tensors&;
using Compute = std::function<Tensor(In operands)>;

inline constexpr double kLeafBound = RandomGraph::kLeafBound;

/// What the builder knows about a step's result, which is floating and never empty.
struct Value {
  std::size_t id;
  Sizes sizes;
  /// No element is larger in magnitude.
  double bound;
  /// Whether it holds whole numbers, which all devices compute exactly.
  bool exact;

  int rank() const { return static_cast<int>(sizes.size()); }
  std::int64_t size(std::int64_t axis) const { return sizes[axis < 0 ? axis + rank() : axis]; }
};

/// An operation keeps exactness unless it rounds, and needs it if it branches: if it or its
/// derivative jumps anywhere.
enum Kind : std::uint8_t { polynomial, rounds, branches, branches_and_rounds };

struct Operation {
  Kind kind;
  /// For the result, and for any value on the way to it that must be exact.
  double bound;
  std::vector<Value> operands;
  Compute compute;
  /// What was drawn, for the listing of a graph that fails.
  std::string settings = {};
};

struct Ranks {
  int least = 0;
  int most = 6;

  bool has(int rank) const { return rank >= least && rank <= most; }
};

class Builder;

/// Draws one kind of operation on a value, or nothing if the value does not suit it.
struct Maker {
  std::string name;
  /// How often it is drawn, beside the others.
  std::size_t weight;
  Ranks ranks;
  std::function<std::optional<Operation>(Builder&, const Value&)> make;
};
using Makers = std::vector<Maker>;

/// Draws one kind of write to the variable that is leaf `target`.
struct UpdateMaker {
  std::string name;
  int least_rank;
  std::function<RandomGraph::Update::Apply(Builder&, std::size_t target, const Sizes&)> make;
};

class Builder {
 public:
  Builder(std::uint64_t seed, std::int64_t most_elements);

  /// Adds the argument that the first operation starts from.
  void start(const Sizes& sizes);
  /// Appends the maker's operation, after a reshape if it needs another rank. False, and no trace
  /// of the attempt, if it cannot.
  bool apply(const Maker& maker, const Value& operand);
  /// False if the result would be too large or might branch wrongly.
  bool append(const std::string& name, const Operation& operation);
  /// Chooses the outputs, and writes to most of the variables.
  RandomGraph finish(const std::vector<UpdateMaker>& makers);

  Value latest() const { return results_.back(); }
  Value any_result() { return any_of(results_); }
  Value any_leaf(const Sizes& sizes);
  /// An earlier value that broadcasts to a's shape, or a new leaf that does.
  Value partner_for(const Value& a);
  /// An earlier value of a's shape, or a new leaf.
  Value twin_for(const Value& a);
  /// Adds a variable that takes the old value of leaf `source`, and returns its number as a leaf.
  std::size_t variable_copying(std::size_t source);

  std::int64_t any_axis(const Value& a) { return dice.between(0, a.rank() - 1); }
  /// At least one, in no particular order.
  Sizes any_axes(const Value& a);
  /// Constant indices into an axis of `bound` entries, of any integer dtype that holds them.
  Tensor any_indices(const Sizes& sizes, std::int64_t bound);
  template <class T>
  T any_of(const std::vector<T>& options) {
    return options[dice.below(options.size())];
  }

  Dice dice;

 private:
  Value record(RandomGraph::Step step, const Sizes& sizes, double bound);
  Value leaf(const Sizes& sizes, RandomGraph::Role role);
  Value with_rank_in(Ranks ranks, const Value& a);
  void add_write(const std::string& name, std::size_t target, RandomGraph::Update::Apply write);

  std::int64_t most_elements_;
  bool differentiates_;
  RandomGraph graph_;
  std::vector<Value> values_;
  /// The values that later operations start from: all but the leaves that serve as weights.
  std::vector<Value> results_;
};

std::int64_t count_of(const Sizes& sizes);
/// An operation that only moves, repeats or drops elements.
Operation view(const Value& a, Compute compute, std::string settings = {});

}  // namespace weft::test::graphs
