#pragma once

#include <weft/io.h>

#include <string>

namespace weft::io {

// `where` begins their errors, so that these name the operation that the user called.
TensorMap read_safetensors(const std::string& where, const std::string& path);
void write_safetensors(const std::string& where, const std::string& path, const TensorMap& tensors);

}  // namespace weft::io
