#include "ir/print.h"

#include "core/error.h"
#include "core/util.h"

namespace weft::ir {
namespace {

/// A field as text, or nothing if the node's name or type says it already.
template <class T>
std::string field_text(const T& field) {
  if constexpr (std::is_enum_v<T> || OneOf<T, Shape, bool>) {
    return "";
  } else if constexpr (requires { field.fields(); }) {
    return std::apply([](const auto&... all) { return (std::string() + ... + field_text(all)); },
                      field.fields());
  } else if constexpr (std::is_integral_v<T>) {
    return fmt::format(" {}", field);
  } else {
    return fmt::format(" [{}]", fmt::join(field, ", "));
  }
}

std::string settings_text(const Primitive& op) {
  const Overloaded text{
      [](const Constant& c) { return fmt::format(" {}", element_to_string(&c.bits, c.dtype)); },
      [](const Size& size) { return fmt::format(" {}", size.shape); },
      [](const auto& other) { return field_text(other); },
  };
  return std::visit(text, op);
}

}  // namespace

std::string to_string(const Function& function) {
  std::unordered_map<const Node*, std::size_t> numbers;
  const auto names_of = [&](const std::vector<Tensor>& tensors) {
    std::vector<std::string> names;
    for (const Tensor& x : tensors) {
      names.push_back(fmt::format("%{}", numbers.at(&Node::of(x))));
      if (Node::of(x).types.size() > 1) names.back() += fmt::format(".{}", Node::output_of(x));
    }
    return fmt::format("{}", fmt::join(names, ", "));
  };
  std::vector<Tensor> roots = function.inputs;
  append(roots, function.outputs);
  std::string text;
  for (const Node* node : sorted_nodes(roots)) {
    const std::size_t number = numbers.emplace(node, numbers.size()).first->second;
    text += fmt::format("%{}: {} = {}({}){}\n", number, fmt::join(node->types, ", "),
                        name_of(node->op), names_of(node->inputs), settings_text(node->op));
  }
  return text + fmt::format("return {}\n", names_of(function.outputs));
}

}  // namespace weft::ir
