#pragma once

// Each adds one part of the library to a module.

#include "casters.h"

namespace weft::python {

void bind_tensors(nb::module_& module);
void bind_operations(nb::module_& module);
void bind_gradients(nb::module_& module, nb::module_& internals);
void bind_compile(nb::module_& internals);
void bind_files(nb::module_& module);
void bind_onnx(nb::module_& module);
void bind_quantize_onnx(nb::module_& module);
void bind_layers(nb::module_& module);
void bind_initializers(nb::module_& module);
void bind_optimizers(nb::module_& module);
void bind_data(nb::module_& module);

/// Adds an overload that says so if a call has no mode, where nanobind would list signatures.
void explain_missing_mode(nb::handle scope, const char* name);

/// x[key], by NumPy's rules.
Tensor subscript(const Tensor& x, nb::handle key);

}  // namespace weft::python
