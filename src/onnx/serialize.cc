#include <protozero/pbf_writer.hpp>

#include "core/util.h"
#include "onnx/proto.h"

namespace weft::onnx::proto {
namespace {

using Writer = protozero::pbf_writer;

/// The oldest that has every opset up to 18, so that the most readers take it.
constexpr int kIrVersion = 8;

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
  if (!port.dtype) return;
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
    out.add_string(GraphField::name, "graph");
    for (const Node& node : graph.nodes) write_node({out, GraphField::node}, node);
    for (const auto& [name, value] : graph.initializers)
      out.add_message(GraphField::initializer, format_tensor(name, std::get<Tensor>(value)));
    for (const Port& port : graph.inputs) write_port({out, GraphField::input}, port);
    for (const Port& port : graph.outputs) write_port({out, GraphField::output}, port);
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
        [](const OneOf<Reference, Foreign> auto&) {},  // Only parsing makes these.
    };
    out.add_string(Field::name, name);
    std::visit(Overloaded{write_one,
                          [&]<class T>(const std::vector<T>& list) {
                            for (const T& each : list) write_one(each);
                          }},
               value);
    out.add_int64(Field::type, type_code_of(field));
  }

  void write_node(Writer out, const Node& node) const {
    for (const std::string& input : node.inputs) out.add_string(NodeField::input, input);
    for (const std::string& output : node.outputs) out.add_string(NodeField::output, output);
    if (!node.name.empty()) out.add_string(NodeField::name, node.name);
    out.add_string(NodeField::op, node.op);
    for (const auto& [name, value] : node.attributes)
      write_attribute({out, NodeField::attribute}, name, value);
    if (!node.domain.empty()) out.add_string(NodeField::domain, node.domain);
  }

  const PlaceExternal& place_external_;
};

}  // namespace

std::string serialize(const Model& model, const PlaceExternal& place_external) {
  return message_from([&](Writer& out) {
    out.add_int64(ModelField::ir_version, kIrVersion);
    out.add_string(ModelField::producer, "weft");
    Serializer(place_external).write_graph({out, ModelField::graph}, model.graph);
    write_opsets(out, ModelField::opset, model.opsets);
  });
}

}  // namespace weft::onnx::proto
