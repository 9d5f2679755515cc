#pragma once

// A graph with its names resolved, which runs by replaying its nodes in the tensor language.

#include <weft/detail/call.h>
#include <weft/module.h>

#include <set>

#include "onnx/proto.h"

namespace weft::onnx {

using Tensors = std::vector<Tensor>;

/// A tensor, a sequence of them, or nothing.
struct Value {
  Value() = default;
  Value(Tensor x) : tensor(std::move(x)) {}
  static Value sequence_of(Tensors items) {
    Value value;
    value.sequence = std::move(items);
    return value;
  }

  std::optional<Tensor> tensor;
  std::optional<Tensors> sequence;
  WEFT_FIELDS(tensor, sequence)
};
using Values = std::vector<Value>;

/// The number of a value within its program.
using Slot = int;
using Slots = std::vector<Slot>;
/// Never given a value, so it stands for an optional input that is left out.
inline constexpr Slot kAbsent = 0;

struct Operator;
struct Program;

/// A subgraph. Its program's inputs are its own, and then these values of the graph around it.
struct Body {
  std::shared_ptr<Program> program;
  Slots captures;
};

struct Node {
  /// The explicit inputs, and those of its bodies.
  Slots all_inputs() const;
  bool has_input(std::size_t i) const { return i < inputs.size() && inputs[i] != kAbsent; }

  const Operator* op;
  std::string name;
  std::int64_t opset;
  Slots inputs, outputs;
  proto::Attributes attributes = {};
  std::map<std::string, Body, std::less<>> bodies = {};
  /// Its results depend only on shapes and constants.
  bool is_static = false;
};

/// A function that is compiled for each set of its arguments' types, and of the values of its keys.
class KeyedPlans {
 public:
  explicit KeyedPlans(std::vector<bool> is_key) : is_key_(std::move(is_key)) {}

  bool is_key(std::size_t argument) const { return is_key_[argument]; }
  Values call(const Values& arguments, detail::FunctionRef<Values(const Values&)> body) const;

 private:
  std::vector<bool> is_key_;
  std::shared_ptr<detail::PlanCache> plans_ = detail::make_plan_cache();
};

/// Consecutive nodes, in which no shape or branch depends on what the segment itself computes.
struct Segment {
  std::size_t first, end;
  Slots inputs = {}, outputs = {};
  /// None for a node that looks at data in bulk, and so runs uncompiled.
  std::optional<KeyedPlans> plans = {};
  /// The values that nothing later needs.
  Slots expiring = {};
};

struct Program {
  /// The results, from each segment's plan in turn.
  Values run(const Values& arguments) const;
  /// The results as lazy tensors.
  Values replay(const Values& arguments) const;

  /// Whether `replay` can be traced, given the values of the inputs that are keys.
  bool is_one_plan() const {
    return segments.empty() || (segments.size() == 1 && segments[0].plans);
  }

  Slots inputs, outputs;
  /// As the file declares them.
  std::vector<proto::Port> output_ports;
  std::vector<Node> nodes;
  /// One for each slot, and empty for most.
  Values constants = Values(1);

  // These follow from `divide_into_segments`.
  std::vector<Segment> segments;
  /// For each slot, whether it depends on more than shapes and constants, and whether some shape or
  /// branch depends on it.
  std::vector<bool> is_data, decides_shapes;
};

/// The main graph, with functions inlined and dead nodes dropped. Its inputs are the model's, and
/// then the initializers that may be weights.
struct Linked {
  Program program;
  std::vector<proto::Port> inputs;
  std::vector<std::pair<std::string, Tensor>> initializers;
};

/// Throws OnnxUnsupported with all that is missing.
Linked link(const std::string& where, const proto::Model& model);

void divide_into_segments(Program& program, const std::vector<bool>& input_is_data);

}  // namespace weft::onnx
