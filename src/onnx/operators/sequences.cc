// Sequences and optionals, which may pass between nodes but not in or out of a model.

#include "onnx/operators/families.h"

namespace weft::onnx {
namespace {

/// The position that an input gives, counted from the front. `extra` allows one past the end.
std::ptrdiff_t position(O op, int input, int extra = 0) {
  const auto length = std::ssize(op.sequence(0));
  const int64_t given = op.has(input) ? op.integer(input) : length - 1 + extra;
  if (given < -length || given >= length + extra)
    op.fail("{} is no position among {} tensors", given, length);
  return given < 0 ? given + length : given;
}

Values inserted(O op) {
  Tensors items = op.sequence(0);
  items.insert(items.begin() + position(op, 2, 1), op[1]);
  return {Value::sequence_of(std::move(items))};
}

Values erased(O op) {
  Tensors items = op.sequence(0);
  items.erase(items.begin() + position(op, 1));
  return {Value::sequence_of(std::move(items))};
}

Values split_to_sequence(O op) {
  const int axis = op.axis(op[0], 0);
  if (op.has(1) && op[1].rank() > 0)
    return {Value::sequence_of(split(op[0], Shape(op.ints(1)), axis))};
  Tensors items =
      op[0].size(axis) == 0 ? Tensors() : split(op[0], op.has(1) ? op.integer(1) : 1, axis);
  for (Tensor& x : items) x = op.has(1) || op.flag("keepdims", true) ? x : squeeze(x, axis);
  return {Value::sequence_of(std::move(items))};
}

}  // namespace

Family sequence_operators() {
  const auto same = [](O op) { return Values{op.value(0)}; };
  return {
      {"SequenceEmpty", [](O) { return Values{Value::sequence_of({})}; }},
      {"SequenceConstruct", [](O op) { return Values{Value::sequence_of(op.tensors())}; }},
      {"SequenceLength",
       [](O op) { return tensor<int64_t>({std::ssize(op.sequence(0))}, {}); },
       {.only_type_of = 0}},
      {"SequenceAt", [](O op) { return op.sequence(0)[position(op, 1)]; }, {.reads = {1}}},
      {"SequenceInsert", inserted, {.reads = {2}}},
      {"SequenceErase", erased, {.reads = {1}}},
      {"SplitToSequence", split_to_sequence, {.reads = {1}}},
      {"ConcatFromSequence",
       [](O op) {
         return (op.flag("new_axis") ? stack : concat)(op.sequence(0), op.integer("axis"));
       }},
      {"Optional", same},
      {"OptionalGetElement", same},
      {"OptionalHasElement", [](O op) { return full({}, op.has(0)); }, {.only_type_of = 0}},
  };
}

}  // namespace weft::onnx
