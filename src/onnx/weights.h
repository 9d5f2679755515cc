#pragma once

#include <weft/onnx.h>

#include "onnx/program.h"

namespace weft::onnx {

/// Makes variables of the initializers, but constants of those that decide a shape.
std::vector<NamedVariable> take_weights(Linked& linked);

}  // namespace weft::onnx
