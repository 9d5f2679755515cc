#pragma once

// The shared library exports what the public headers declare. Each of its source files reads them
// here first, so that they need no annotations, and everything else stays hidden. GCC passes over
// a function that is declared only as a friend, so each of those is declared outside its class too.
// It also hides a function template that only a source file defines.

// The public headers only name these.
#pragma GCC visibility push(hidden)
namespace weft::ir {
struct Cell;
struct Function;
struct Node;
struct Trace;
}  // namespace weft::ir
namespace weft::onnx {
struct Imported;
}
#pragma GCC visibility pop

#pragma GCC visibility push(default)
#include <weft/c_api.h>
#include <weft/weft.h>
#pragma GCC visibility pop
