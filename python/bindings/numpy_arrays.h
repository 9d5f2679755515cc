#pragma once

// NumPy's arrays through its own C interface, which spares a small model's call a microsecond.

#include <weft/tensor.h>

#include <optional>

#include "interpreter.h"

namespace weft::python {

/// None for anything but a row-major array of plain numbers, which leaves the rest to DLPack.
std::optional<MemoryView> view_of_numpy(nb::handle object);

/// None unless it is a NumPy dtype, or a type such as `np.float32`, that weft has too.
std::optional<DType> dtype_of_numpy(nb::handle object) noexcept;

/// Only memory that nothing else reads may be writable.
enum class Access : bool { read_only, writable };

/// An array of the memory of a tensor that has been read.
nb::object to_numpy(const Tensor& x, Access access);

}  // namespace weft::python
