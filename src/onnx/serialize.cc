#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "core/util.h"
#include "onnx/proto.h"

namespace weft::onnx::proto {
namespace {

using Writer = protozero::pbf_writer;

void write_verbatim(Writer& out, const Verbatim& fields) {
  for (const auto& [number, bytes] : fields) out.add_string(number, bytes);
}

bool has_field(const Verbatim& fields, int number) {
  return std::ranges::any_of(fields, [&](const auto& field) { return field.first == number; });
}

/// A nested writer would drop a message that is empty, and an empty shape means rank 0.
std::string message_from(const std::function<void(Writer&)>& write) {
  std::string message;
  Writer writer(message);
  write(writer);
  return message;
}

std::string format_dim(const Dim& dim) {
  return message_from([&](Writer& out) {
    if (dim.is_named()) return out.add_string(DimField::name, to_string(dim));
    out.add_int64(DimField::number, dim.value());
  });
}

void write_port(Writer out, const Port& port) {
  out.add_string(PortField::name, port.name);
  write_verbatim(out, port.verbatim);
  if (!port.dtype || has_field(port.verbatim, PortField::type)) return;
  Writer type(out, PortField::type);
  Writer tensor(type, TypeField::tensor);
  tensor.add_int64(TensorTypeField::dtype, io::onnx_code_of(*port.dtype));
  if (!port.shape) return;
  tensor.add_message(TensorTypeField::shape, message_from([&](Writer& shape) {
                       for (const Dim& dim : *port.shape)
                         shape.add_message(ShapeField::dim, format_dim(dim));
                     }));
}

void write_opsets(Writer& out, int field, const Opsets& opsets) {
  for (const auto& [domain, version] : opsets) {
    Writer opset(out, field);
    opset.add_string(OpsetField::domain, domain);
    opset.add_int64(OpsetField::version, version);
  }
}

class Serializer {
 public:
  explicit Serializer(const PlaceExternal& place_external) : place_external_(place_external) {}

  void write_graph(Writer out, const Graph& graph) const {
    if (!has_field(graph.verbatim, GraphField::name)) out.add_string(GraphField::name, "graph");
    for (const Node& node : graph.nodes) write_node({out, GraphField::node}, node);
    for (const auto& [name, value] : graph.initializers) {
      if (const auto* x = std::get_if<Tensor>(&value))
        out.add_message(GraphField::initializer, format_tensor(name, *x));
    }
    for (const Port& port : graph.inputs) write_port({out, GraphField::input}, port);
    for (const Port& port : graph.outputs) write_port({out, GraphField::output}, port);
    write_verbatim(out, graph.verbatim);
  }

  void write_function(Writer out, const Function& function) const {
    using Field = FunctionField;
    write_verbatim(out, function.verbatim);
    for (const Port& port : function.body.inputs) out.add_string(Field::input, port.name);
    for (const Port& port : function.body.outputs) out.add_string(Field::output, port.name);
    for (const Node& node : function.body.nodes) write_node({out, Field::node}, node);
    write_opsets(out, Field::opset, function.opsets);
    write_attributes(out, Field::attribute, function.defaults);
  }

 private:
  std::string format_tensor(const std::string& name, const Tensor& value) const {
    if (!place_external_) return io::format_tensor_proto(name, value);
    return io::format_tensor_proto(name, value, place_external_(value));
  }

  void write_attribute(Writer out, const std::string& name, const Attribute& value) const {
    using Field = AttributeField;
    // In the order of the variant.
    constexpr std::array kFields{Field::integer, Field::real,     Field::text,  Field::tensor,
                                 Field::graph,   Field::integers, Field::reals, Field::texts};
    const int field = kFields.at(value.index());
    const Overloaded write_one{
        [&](std::int64_t x) { out.add_int64(field, x); },
        [&](float x) { out.add_float(field, x); },
        [&](const std::string& x) { out.add_string(field, x); },
        [&](const Tensor& x) { out.add_message(field, format_tensor("", x)); },
        [&](const std::shared_ptr<const Graph>& x) {
          write_graph({out, static_cast<std::uint32_t>(field)}, *x);
        },
        [](const OneOf<Reference, Foreign> auto&) {},  // These are written verbatim.
    };
    out.add_string(Field::name, name);
    std::visit(Overloaded{write_one,
                          [&]<class T>(const std::vector<T>& list) {
                            for (const T& each : list) write_one(each);
                          }},
               value);
    out.add_int64(Field::type, type_code_of(field));
  }

  void write_attributes(Writer& out, std::uint32_t field, const Attributes& attributes) const {
    for (const auto& [name, value] : attributes) {
      if (!std::holds_alternative<Reference>(value) && !std::holds_alternative<Foreign>(value))
        write_attribute({out, field}, name, value);
    }
  }

  void write_node(Writer out, const Node& node) const {
    for (const std::string& input : node.inputs) out.add_string(NodeField::input, input);
    for (const std::string& output : node.outputs) out.add_string(NodeField::output, output);
    if (!node.name.empty()) out.add_string(NodeField::name, node.name);
    out.add_string(NodeField::op, node.op);
    write_attributes(out, NodeField::attribute, node.attributes);
    if (!node.domain.empty()) out.add_string(NodeField::domain, node.domain);
    if (!node.overload.empty()) out.add_string(NodeField::overload, node.overload);
    write_verbatim(out, node.verbatim);
  }

  const PlaceExternal& place_external_;
};

}  // namespace

std::string serialize(const Model& model, const PlaceExternal& place_external) {
  return message_from([&](Writer& out) {
    const Serializer serializer(place_external);
    out.add_int64(ModelField::ir_version, model.ir_version);
    out.add_string(ModelField::producer, "weft");
    if (model.model_version != 0) out.add_int64(ModelField::model_version, model.model_version);
    write_verbatim(out, model.verbatim);
    serializer.write_graph({out, ModelField::graph}, model.graph);
    write_opsets(out, ModelField::opset, model.opsets);
    for (const auto& [key, value] : model.metadata) {
      Writer entry(out, ModelField::metadata);
      entry.add_string(EntryField::key, key);
      entry.add_string(EntryField::value, value);
    }
    for (const auto& [name, function] : model.functions)
      serializer.write_function({out, ModelField::function}, function);
  });
}

}  // namespace weft::onnx::proto
