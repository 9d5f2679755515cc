#pragma once

// A model's declared inputs and outputs.

#include <weft/onnx.h>

#include "onnx/proto.h"

namespace weft::onnx {

std::vector<OnnxPort> public_ports(const std::vector<proto::Port>& ports);
/// For a message.
std::string names_of(const std::vector<OnnxPort>& ports);
/// Fails if there is none, calling a port by `noun`.
std::size_t index_of(std::string_view where, const char* noun, const std::vector<OnnxPort>& ports,
                     const std::string& name);
bool fits(const OnnxPort& port, const TensorType& type);

}  // namespace weft::onnx
