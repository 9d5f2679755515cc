#include "ir/print.h"

#include <weft/profile.h>

#include <cstdio>
#include <cstdlib>

#include "core/error.h"
#include "core/quote.h"
#include "core/util.h"

namespace weft {
namespace {

std::atomic<LogLevel>& log_level() {
  static std::atomic<LogLevel> level = [] {
    const char* setting = std::getenv("WEFT_LOG");
    const std::string_view text = setting != nullptr ? setting : "";
    if (text == "ops") return LogLevel::ops;
    if (text.empty() || text == "off") return LogLevel::off;
    const Blame blameless(nullptr);
    fail("WEFT_LOG", R"(must be "off" or "ops", but is "{}")", text);
  }();
  return level;
}

}  // namespace

void set_log_level(LogLevel level) { log_level() = level; }

}  // namespace weft

namespace weft::ir {
namespace {

thread_local int unlogged_depth = 0;

/// A field as text, or nothing if the node's name or type says it already.
template <class T>
std::string field_text(const T& field) {
  if constexpr (requires { field.fields(); }) {
    return std::apply([](const auto&... all) { return (std::string() + ... + field_text(all)); },
                      field.fields());
  } else if constexpr (std::same_as<T, Device>) {
    return field != nullptr ? fmt::format(" on {}", *field) : "";
  } else if constexpr (std::is_integral_v<T>) {
    return fmt::format(" {}", field);
  } else if constexpr (OneOf<T, Extents, AxisOrder>) {
    return fmt::format(" [{}]", fmt::join(field, ", "));
  } else {
    return "";
  }
}

std::string settings_text(const Primitive& op) {
  const Overloaded text{
      [](const Constant& c) { return fmt::format(" {}", element_to_string(&c.bits, c.dtype)); },
      [](const Size& size) { return fmt::format(" {}", size.shape); },
      [](const Identity& identity) { return field_text(identity.device); },
      [](const Fused& fused) { return field_text(fused.axis); },
      [](const Collective& collective) {
        const detail::Exchange& exchange = collective.exchange;
        return exchange.kind == detail::Exchange::broadcast ? field_text(exchange.root) : "";
      },
      [](const Loop& loop) {
        return fmt::format("{} {{\n{}}}", loop.reverse ? " reversed" : "", to_string(*loop.body));
      },
      [](const auto& other) { return field_text(other); },
  };
  return std::visit(text, op);
}

/// A function's nodes, numbered.
class Listing {
 public:
  explicit Listing(const Function& function) : nodes(nodes_of(function)) {
    for (const Node* node : nodes) numbers_.emplace(node, numbers_.size());
  }

  std::size_t number_of(const Node& node) const { return numbers_.at(&node); }

  std::string names_of(const std::vector<Tensor>& tensors) const {
    return join(tensors, ", ", [&](const Tensor& x) {
      const bool has_siblings = Node::of(x).types.size() > 1;
      return has_siblings ? fmt::format("%{}.{}", number_of(Node::of(x)), Node::output_of(x))
                          : fmt::format("%{}", number_of(Node::of(x)));
    });
  }

  std::string line(const Node& node) const {
    return fmt::format("%{}: {} = {}({}){}", number_of(node), fmt::join(node.types, ", "),
                       name_of(node.op), names_of(node.inputs), settings_text(node.op));
  }

  std::vector<Node*> nodes;

 private:
  std::unordered_map<const Node*, std::size_t> numbers_;
};

}  // namespace

std::string to_string(const Function& function) {
  const Listing listing(function);
  std::string text;
  for (const Node* node : listing.nodes) text += fmt::format("{}\n", listing.line(*node));
  return text + fmt::format("return {}\n", listing.names_of(function.outputs));
}

std::string to_json(const Function& function) {
  const Listing listing(function);
  const auto references = [&](const std::vector<Tensor>& tensors) {
    return join(tensors, ",", [&](const Tensor& x) {
      return fmt::format(R"({{"node":{},"output":{}}})", listing.number_of(Node::of(x)),
                         Node::output_of(x));
    });
  };
  const std::string nodes = join(listing.nodes, ",", [&](const Node* node) {
    const std::string settings = settings_text(node->op);
    return fmt::format(
        R"({{"id":{},"op":"{}","types":[{}],"inputs":[{}],"settings":{}}})",
        listing.number_of(*node), name_of(node->op),
        join(node->types, ",",
             [](const TensorType& type) { return json_quoted(weft::to_string(type)); }),
        references(node->inputs), json_quoted(settings.substr(settings.empty() ? 0 : 1)));
  });
  return fmt::format(R"({{"nodes":[{}],"outputs":[{}]}})", nodes, references(function.outputs));
}

std::string to_dot(const Function& function) {
  const Listing listing(function);
  std::string text = "digraph {\n  node [shape=box];\n";
  const auto add_box = [&](std::size_t number, const std::string& label,
                           const std::vector<Tensor>& inputs) {
    text += fmt::format("  n{} [label={}];\n", number, dot_label(label));
    for (const Tensor& x : inputs)
      text += fmt::format("  n{} -> n{};\n", listing.number_of(Node::of(x)), number);
  };
  for (const Node* node : listing.nodes)
    add_box(listing.number_of(*node), listing.line(*node), node->inputs);
  add_box(listing.nodes.size(), "return", function.outputs);
  return text + "}\n";
}

void log(const Node& node) {
  if (log_level().load(std::memory_order_relaxed) == LogLevel::off || unlogged_depth > 0) return;
  if (is<Input, Data>(node.op)) return;
  const std::string operands =
      join(node.inputs, ", ", [](const Tensor& x) { return weft::to_string(x.type()); });
  fmt::print(stderr, "weft: {}({}){} -> {}\n", name_of(node.op), operands, settings_text(node.op),
             fmt::join(node.types, ", "));
}

Unlogged::Unlogged() { ++unlogged_depth; }
Unlogged::~Unlogged() { --unlogged_depth; }

}  // namespace weft::ir
