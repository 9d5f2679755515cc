// Replaying a node may read the values of some inputs, as Reshape reads its shape. That is free
// where they follow from shapes and constants. Where they follow from data, the program is cut, and
// the next segment is compiled for each value that it reads.

#include <algorithm>
#include <ranges>

#include "onnx/op.h"
#include "onnx/program.h"

namespace weft::onnx {
namespace {

/// The inputs whose values, and not only types, the node's results depend on.
Slots data_inputs(const Node& node) {
  Slots slots = node.all_inputs();
  if (node.op->traits.only_type_of < std::ssize(slots))
    slots.erase(slots.begin() + node.op->traits.only_type_of);
  return slots;
}

class Divider {
 public:
  Divider(Program& program, const std::vector<bool>& input_is_data)
      : program_(program), producer_(program.constants.size(), kNoNode) {
    program.segments.clear();
    program.is_data = program.decides_shapes = std::vector<bool>(program.constants.size());
    for (std::size_t i = 0; i < input_is_data.size(); ++i)
      program.is_data[program.inputs[i]] = input_is_data[i];
    varies_ = program.is_data;
  }

  void divide() {
    for (std::size_t i = 0; i < program_.nodes.size(); ++i) add_node(i);
    close_segment(program_.nodes.size());
    connect_segments();
    mark_what_decides_shapes();
  }

 private:
  static constexpr std::ptrdiff_t kNoNode = -1;

  bool any_varies(const Slots& slots) const {
    return std::ranges::any_of(slots, [&](Slot slot) { return varies_[slot]; });
  }
  bool is_made_from(std::size_t node, Slot slot) const {
    return producer_[slot] >= static_cast<std::ptrdiff_t>(node);
  }

  /// Divides the node's bodies too.
  Slots slots_read_by(Node& node) const {
    Slots read;
    for (const int input : node.op->traits.reads) {
      if (input < std::ssize(node.inputs)) read.push_back(node.inputs[input]);
    }
    for (auto& [name, body] : node.bodies) {
      const Slots& inputs = body.program->inputs;
      const std::size_t own = inputs.size() - body.captures.size();
      std::vector<bool> is_data(own, true);
      for (const Slot slot : body.captures) is_data.push_back(varies_[slot]);
      divide_into_segments(*body.program, is_data);
      for (std::size_t i = 0; i < body.captures.size(); ++i) {
        if (body.program->decides_shapes[inputs[own + i]]) read.push_back(body.captures[i]);
      }
    }
    return read;
  }

  void add_node(std::size_t i) {
    Node& node = program_.nodes[i];
    Slots read = slots_read_by(node);
    const bool may_read_all =
        node.op->traits.can_trace != nullptr && !node.op->traits.can_trace(node);
    const bool is_alone = may_read_all && any_varies(node.all_inputs());
    if (may_read_all && !is_alone) read = node.all_inputs();
    const auto needs_cut = [&](Slot slot) { return varies_[slot] && is_made_from(first_, slot); };
    if (is_alone || std::ranges::any_of(read, needs_cut)) close_segment(i);
    if (!is_alone) append(read_, read);
    for (const Slot slot : read) {
      program_.decides_shapes[slot] = true;
      if (!is_alone) varies_[slot] = false;  // As a key, it is known from here on.
    }
    node.is_static =
        !node.op->traits.is_random && node.bodies.empty() && !any_varies(data_inputs(node));
    for (const Slot slot : node.outputs) {
      if (slot == kAbsent) continue;
      producer_[slot] = static_cast<std::ptrdiff_t>(i);
      program_.is_data[slot] = varies_[slot] = !node.is_static;
    }
    if (is_alone) close_segment(i + 1, /*is_compiled=*/false);
  }

  /// The values from before the segment on which those that it reads depend.
  std::set<Slot> keys() {
    std::set<Slot> needed(read_.begin(), read_.end());
    while (!read_.empty()) {
      const Slot slot = read_.back();
      read_.pop_back();
      if (!is_made_from(first_, slot)) continue;
      for (const Slot source : data_inputs(program_.nodes[producer_[slot]])) {
        if (needed.insert(source).second) read_.push_back(source);
      }
    }
    return needed;
  }

  bool is_constant(Slot slot) const { return slot == kAbsent || program_.constants[slot].tensor; }

  void close_segment(std::size_t end, bool is_compiled = true) {
    if (end == first_) return;
    std::set<Slot> inputs;
    for (std::size_t i = first_; i < end; ++i) {
      for (const Slot slot : program_.nodes[i].all_inputs()) {
        if (!is_made_from(first_, slot) && !is_constant(slot)) inputs.insert(slot);
      }
    }
    Segment segment{first_, end, {inputs.begin(), inputs.end()}};
    const std::set<Slot> needed = keys();
    if (is_compiled)
      segment.plans.emplace(map_each(inputs, [&](Slot slot) { return needed.contains(slot); }));
    program_.segments.push_back(std::move(segment));
    first_ = end;
  }

  void connect_segments() const {
    std::set<Slot> live(program_.outputs.begin(), program_.outputs.end());
    for (Segment& segment : std::views::reverse(program_.segments)) {
      for (std::size_t i = segment.first; i < segment.end; ++i) {
        for (const Slot slot : program_.nodes[i].outputs) {
          if (slot != kAbsent)
            (live.contains(slot) ? segment.outputs : segment.expiring).push_back(slot);
        }
      }
      for (const Slot slot : segment.inputs) {
        if (live.insert(slot).second) segment.expiring.push_back(slot);
      }
    }
  }

  /// It stops at data, or every weight before a cut would count.
  void mark_what_decides_shapes() const {
    std::vector<bool>& decides = program_.decides_shapes;
    for (const Node& node : std::views::reverse(program_.nodes)) {
      const auto is_marked = [&](Slot slot) { return slot != kAbsent && decides[slot]; };
      if (!node.is_static || std::ranges::none_of(node.outputs, is_marked)) continue;
      for (const Slot slot : data_inputs(node)) decides[slot] = true;
    }
  }

  Program& program_;
  std::vector<std::ptrdiff_t> producer_;
  /// Like `is_data`, less what has become a key.
  std::vector<bool> varies_;
  /// Of the open segment: its first node, and the values that it reads.
  std::size_t first_ = 0;
  Slots read_;
};

}  // namespace

void divide_into_segments(Program& program, const std::vector<bool>& input_is_data) {
  Divider(program, input_is_data).divide();
}

}  // namespace weft::onnx
