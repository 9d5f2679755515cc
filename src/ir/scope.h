#pragma once

#include <weft/graph.h>

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "ir/cell.h"
#include "ir/function.h"

namespace weft::ir {

/// Something that a trace took for granted, and that each call must check.
struct FrozenGuard {
  CellPtr cell;
  bool frozen;
  bool holds() const { return cell->frozen == frozen; }
};

/// That a number argument, an Input of the trace, is within the range of an integer dtype.
struct RangeGuard {
  Tensor input;
  DType dtype;
};

/// While it lives, decides what this thread's reads and writes of variables mean. Scopes nest.
class Scope {
 public:
  enum class Kind : std::uint8_t {
    /// A first read gives a new Input, and writes are listed. Outer scopes are hidden.
    tracing,
    /// A first read gives a snapshot, and writes are listed.
    transaction,
    /// Reads of the variables given to `stand_in` give those tensors; all else passes outward.
    differentiation,
  };

  /// A variable that was used: its value at the start and now.
  struct Entry {
    CellPtr cell;
    Tensor initial;
    Tensor current;
    bool written = false;
  };

  explicit Scope(Kind kind);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  void stand_in(const CellPtr& cell, const Tensor& value);

  static bool any_open();
  static bool differentiating();
  static bool tracing();
  /// Whether a write would be listed by a scope, rather than happen at once.
  static bool defers_writes();
  /// Lives as long as this thread's outermost differentiation.
  static std::weak_ptr<const void> differentiation();

  static Tensor read(const CellPtr& cell);
  static TensorType type_of(const CellPtr& cell);
  /// Like `read`, at one instant.
  static std::vector<Tensor> read_all(std::span<const CellPtr> cells);
  /// There must be a scope that lists writes.
  static void write(const CellPtr& cell, const Tensor& value);
  /// Runs `body`, and if it throws, takes back the writes that it listed.
  static std::vector<Tensor> undo_writes_on_failure(
      detail::FunctionRef<std::vector<Tensor>()> body);
  static bool is_frozen(const CellPtr& cell);
  static void require(RangeGuard guard);

  std::vector<Entry> entries;
  std::vector<FrozenGuard> frozen_guards;
  std::vector<RangeGuard> range_guards;

 private:
  static Scope* innermost_that_lists_writes();
  static Tensor read(const CellPtr& cell, detail::FunctionRef<Tensor()> stored_value);
  /// The next scope that reads and writes reach.
  Scope* outward() const { return kind_ == Kind::tracing ? nullptr : outer_; }
  Entry* find(const CellPtr& cell);

  /// An entry as it was before a write.
  struct Undo {
    std::size_t position;
    Tensor current;
    bool written;
  };

  /// Kept while some `undo_writes_on_failure` is running.
  std::vector<Undo> undo_log_;
  int undoers_ = 0;
  Kind kind_;
  Scope* outer_;
  std::shared_ptr<const void> differentiation_;
  std::unordered_map<const Cell*, std::size_t> positions_;
};

/// A function with the variables and data that it uses. Its inputs are the arguments, then the
/// variables, then the captured data; its outputs are the results, then the written variables.
struct Trace {
  struct UsedVariable {
    CellPtr cell;
    bool written;
    int generation;
  };

  static const Trace& of(const Graph& graph) { return *graph.trace_; }

  std::size_t argument_count() const {
    return function.inputs.size() - variables.size() - captured.size();
  }

  Function function;
  std::size_t result_count = 0;
  std::vector<UsedVariable> variables;
  std::vector<Tensor> captured;
  std::vector<FrozenGuard> frozen_guards;
  std::vector<RangeGuard> range_guards;
};

}  // namespace weft::ir
