#include "onnx/ports.h"

#include <algorithm>

#include "core/error.h"
#include "core/quote.h"
#include "core/util.h"

namespace weft::onnx {

std::vector<OnnxPort> public_ports(const std::vector<proto::Port>& ports) {
  return map_each(ports, [](const proto::Port& port) {
    return OnnxPort{port.name, port.dtype.value(), port.shape};
  });
}

std::string names_of(const std::vector<OnnxPort>& ports) {
  return join(ports, ", ", [](const OnnxPort& port) { return '"' + port.name + '"'; });
}

std::size_t index_of(std::string_view where, const char* noun, const std::vector<OnnxPort>& ports,
                     const std::string& name) {
  const auto found = std::ranges::find(ports, name, &OnnxPort::name);
  if (found == ports.end())
    fail(where, "there is no {0} \"{1}\"; the {0}s are {2}", noun, name, names_of(ports));
  return found - ports.begin();
}

bool fits(const OnnxPort& port, const TensorType& type) {
  const auto allows = [](const Dim& declared, const Dim& given) {
    return declared.is_named() || declared == given;
  };
  return port.dtype == type.dtype &&
         (!port.shape || std::ranges::equal(*port.shape, type.shape, allows));
}

}  // namespace weft::onnx
