// Branches and loops. A loop that is the same at every step is planned once, and any other runs its
// body step by step.

#include <algorithm>
#include <ranges>

#include "onnx/operators/families.h"

namespace weft::onnx {
namespace {

Tensors tensors_in(std::span<const Value> values) {
  return map_each(values, [](const Value& value) {
    if (!value.tensor) Op::fail("its body gives a sequence, or nothing, where a tensor is due");
    return *value.tensor;
  });
}

bool has_bodies_of_one_plan(const Node& node) {
  return std::ranges::all_of(node.bodies,
                             [](const auto& entry) { return entry.second.program->is_one_plan(); });
}

/// Whether no shape or branch in the body depends on what changes from step to step.
bool has_steady_body(const Node& node) {
  if (!node.bodies.contains("body") || !has_bodies_of_one_plan(node)) return false;
  const auto& [program, captures] = node.bodies.at("body");
  const auto own_inputs =
      std::span(program->inputs).first(program->inputs.size() - captures.size());
  return std::ranges::none_of(own_inputs, [&](Slot slot) { return program->decides_shapes[slot]; });
}

/// Whether the body only passes its condition on, or says true.
bool never_stops(const Program& body) {
  if (body.outputs.empty() || body.inputs.size() < 2) return false;
  Slot condition = body.outputs[0];
  for (const Node& node : std::views::reverse(body.nodes)) {
    if (node.outputs == Slots{condition} && node.op == find_operator("Identity") &&
        !node.inputs.empty())
      condition = node.inputs[0];
  }
  const std::optional<Tensor>& constant = body.constants[condition].tensor;
  return constant ? constant->item<bool>() : condition == body.inputs[1];
}

bool is_counted_loop(const Node& node) {
  return !node.inputs.empty() && node.inputs[0] != kAbsent && has_steady_body(node) &&
         never_stops(*node.bodies.at("body").program);
}

/// The next carries, and then a row of each output.
using Step = std::function<Values(Values carries, const Values& rows)>;

/// Outputs of no rows, with what the file says of their type.
Tensor no_rows(const proto::Port& port) {
  const auto known = map_each(port.shape.value_or(Shape()).dims(),
                              [](const Dim& dim) { return dim.is_named() ? 0 : dim; });
  return zeros(Shape{0} + Shape(known), port.dtype.value_or(DType::f32));
}

/// Gathers each step's results.
class Unrolled {
 public:
  Unrolled(Values initial, std::span<const proto::Port> output_ports)
      : carries(std::move(initial)), ports_(output_ports), rows_(output_ports.size()) {}

  void add(Values results) {
    const Tensors row = tensors_in(std::span(results).subspan(carries.size()));
    for (std::size_t i = 0; i < rows_.size(); ++i) rows_[i].push_back(row[i]);
    results.resize(carries.size());
    carries = std::move(results);
  }

  Values results() const {
    Values all = carries;
    for (std::size_t i = 0; i < rows_.size(); ++i)
      all.emplace_back(rows_[i].empty() ? no_rows(ports_[i]) : stack(rows_[i]));
    return all;
  }

  Values carries;

 private:
  std::span<const proto::Port> ports_;
  std::vector<Tensors> rows_;
};

/// The ports of the body's outputs that are stacked.
std::span<const proto::Port> stacked_ports(O op, std::size_t others) {
  const std::vector<proto::Port>& ports = op.body("body").output_ports;
  if (ports.size() < others) op.fail("its body has {} outputs, but needs {}", ports.size(), others);
  return std::span(ports).subspan(others);
}

bool keeps_types(const Step& step, const Values& carries, const Tensors& sequences) {
  if (!std::ranges::all_of(carries, [](const Value& carry) { return carry.tensor.has_value(); }))
    return false;
  const Values next =
      step(carries, map_each(sequences, [](const Tensor& x) { return Value(x[0]); }));
  return std::equal(carries.begin(), carries.end(), next.begin(),
                    [](const Value& a, const Value& b) {
                      return b.tensor && a.tensor->type() == b.tensor->type();
                    });
}

/// The last carries, and then the stacked outputs.
Values run_over(O op, const Step& step, const Values& carries, const Tensors& sequences,
                std::span<const proto::Port> ports) {
  const int64_t steps = sequences[0].size(0);
  if (steps == 0 || !has_steady_body(op.node()) || !keeps_types(step, carries, sequences)) {
    Unrolled loop(carries, ports);
    for (int64_t i = 0; i < steps; ++i)
      loop.add(
          step(loop.carries, map_each(sequences, [&](const Tensor& x) { return Value(x[i]); })));
    return loop.results();
  }
  const auto body = [&](const Tensors& state, const Tensors& rows) {
    const Tensors results =
        tensors_in(step({state.begin(), state.end()}, {rows.begin(), rows.end()}));
    const auto split = results.begin() + std::ssize(state);
    return std::pair(Tensors(results.begin(), split), Tensors(split, results.end()));
  };
  auto [results, outputs] = scan(body, tensors_in(carries), sequences);
  append(results, outputs);
  return {results.begin(), results.end()};
}

Values loop(O op) {
  Values carries;
  for (int i = 2; i < op.input_count(); ++i) carries.push_back(op.value(i));
  const auto ports = stacked_ports(op, 1 + carries.size());
  bool goes_on = !op.has(1) || op.integer(1) != 0;
  const int64_t most = op.has(0) ? op.integer(0) : std::numeric_limits<int64_t>::max();
  const bool is_counted = is_counted_loop(op.node());
  const Step step = [&](Values arguments, const Values& number) {
    arguments.insert(arguments.begin(), {number[0], ones({}, DType::boolean)});
    Values results = op.run_body("body", std::move(arguments));
    if (!is_counted) {
      const Tensor condition = tensors_in(std::span(results).first(1))[0];
      if (!is_known(condition))
        op.fail("it ends when its data says, so this model cannot be traced; call it directly");
      goes_on = condition.item<bool>();
    }
    results.erase(results.begin());
    return results;
  };
  if (is_counted) return run_over(op, step, carries, {arange(goes_on ? most : 0)}, ports);
  Unrolled unrolled(carries, ports);
  for (int64_t i = 0; i < most && goes_on; ++i)
    unrolled.add(step(unrolled.carries, {tensor({i}, {})}));
  return unrolled.results();
}

/// The inputs are the carries and then the sequences.
Values scan_once(O op, const Tensors& inputs) {
  const auto count = static_cast<std::size_t>(op.count("num_scan_inputs"));
  if (count > inputs.size()) op.fail("it has fewer than {} inputs", count);
  const std::size_t carries = inputs.size() - count;
  const auto entry = [&](const char* list, std::size_t i) {
    return i < op.ints(list).size() ? static_cast<int>(op.ints(list)[i]) : 0;
  };
  Tensors sequences;
  for (std::size_t i = 0; i < count; ++i) {
    const Tensor x = moved(inputs[carries + i], entry("scan_input_axes", i), 0);
    sequences.push_back(
        entry(op.opset() < 9 ? "directions" : "scan_input_directions", i) != 0 ? flip(x, 0) : x);
  }
  const Step step = [&](Values arguments, const Values& rows) {
    append(arguments, rows);
    return op.run_body("body", std::move(arguments));
  };
  Tensors results =
      tensors_in(run_over(op, step, {inputs.begin(), inputs.end() - std::ssize(sequences)},
                          sequences, stacked_ports(op, carries)));
  for (std::size_t i = 0; carries + i < results.size(); ++i) {
    Tensor& y = results[carries + i];
    y = moved(entry("scan_output_directions", i) != 0 ? flip(y, 0) : y, 0,
              entry("scan_output_axes", i));
  }
  return {results.begin(), results.end()};
}

Values scan_graph(O op) {
  if (op.opset() >= 9) return scan_once(op, op.tensors());
  // In opset 8, everything has a batch axis in front.
  Unrolled batches({}, stacked_ports(op, 0));
  for (int64_t i = 0; i < op[1].size(0); ++i)
    batches.add(scan_once(op, map_each(op.tensors(1), [&](const Tensor& x) { return x[i]; })));
  return batches.results();
}

Values sequence_map(O op) {
  std::vector<Tensors> outputs(op.body("body").outputs.size());
  for (std::size_t i = 0; i < op.sequence(0).size(); ++i) {
    Values arguments;
    for (int input = 0; input < op.input_count(); ++input) {
      if (op.value(input).sequence && op.sequence(input).size() != op.sequence(0).size())
        op.fail("its sequences differ in length");
      arguments.emplace_back(op.value(input).sequence ? op.sequence(input)[i] : op[input]);
    }
    const Tensors results = tensors_in(op.run_body("body", std::move(arguments)));
    for (std::size_t j = 0; j < outputs.size(); ++j) outputs[j].push_back(results[j]);
  }
  return map_each(outputs, Value::sequence_of);
}

}  // namespace

Family control_operators() {
  return {
      {"If",
       [](O op) { return op.run_body(op.integer(0) != 0 ? "then_branch" : "else_branch"); },
       {.reads = {0}, .can_trace = has_bodies_of_one_plan}},
      {"Loop", loop, {.reads = {0, 1}, .can_trace = is_counted_loop}},
      {"Scan",
       scan_graph,
       {.lacks_setting =
            [](const Node& node) {
              return node.opset < 9 && node.has_input(0) ? "sequence_lens" : nullptr;
            },
        .can_trace = has_steady_body}},
      {"SequenceMap", sequence_map, {.can_trace = has_steady_body}},
  };
}

}  // namespace weft::onnx
