#pragma once

#include <weft/memory_view.h>

#include <map>
#include <span>

#include "ir/scope.h"
#include "plan/backend.h"

namespace weft::runtime {

/// A runner's plan for one layout of its inputs and outputs.
class RunnerPlan {
 public:
  using Views = std::span<const MemoryView>;
  using Values = std::map<ir::CellPtr, Tensor>;

  struct Weights {
    std::vector<Tensor> values;
    std::vector<Buffer> prepared = {};
  };

  RunnerPlan(std::shared_ptr<const ir::Trace> trace, Views inputs, Views outputs);

  const ir::Trace& trace() const { return *trace_; }
  std::int64_t memory_bytes(int threads) const;
  bool suits(Views inputs, Views outputs) const;
  /// How many of the inputs, and of the outputs, are not as planned, in order of weight.
  std::pair<int, int> mismatches(Views inputs, Views outputs) const;
  /// Throws an Error that says how views that do not suit it differ.
  [[noreturn]] void refuse(Views inputs, Views outputs) const;

  /// Where the variables that it writes are to live. Call this once, before a run.
  void use_state(const std::map<ir::CellPtr, Buffer>& state);
  /// Throws unless each of these variables that it uses has the type that it was traced with.
  void check_types(const Values& values) const;
  /// Its own among these, and what it prepares from them. It may be called during a run.
  Weights weights_from(const Values& values) const;

  /// Lets `run` list its operands without allocating.
  void make_room_for(const Weights& weights);
  void run(Views inputs, Views outputs, const Weights& weights, std::byte* memory, int threads);

 private:
  using Cursor = std::vector<External>::iterator;

  /// Lists the inputs that follow the arguments.
  Cursor list_held(const std::vector<Tensor>& weights, Cursor next) const;
  void bring_within_reach(const std::vector<Tensor>& values) const;

  std::shared_ptr<const ir::Trace> trace_;
  /// For their layouts only.
  std::vector<MemoryView> inputs_, outputs_;
  std::unique_ptr<plan::Executable> executable_;
  std::vector<Buffer> state_;
  std::vector<External> externals_;
};

}  // namespace weft::runtime
