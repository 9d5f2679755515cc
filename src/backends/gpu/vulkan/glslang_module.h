#pragma once

// The interface of libweft_glslang.so. The compiler is a module of its own so that programs that
// compile no GLSL do not carry it, and so that it cannot clash with a program's own glslang.

#include <cstddef>

extern "C" {

using WeftReceiveBytes = void(void* context, const char* bytes, std::size_t size);

/// Compiles a compute shader, and calls `receive` once: with the SPIR-V if it returns true, and
/// with the compiler's log if not. Several threads may call it at once.
[[gnu::visibility("default")]] bool weft_compile_glsl(const char* source, WeftReceiveBytes* receive,
                                                      void* context);
}
