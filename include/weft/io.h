#pragma once

// Every error names the file. Saving is atomic: if it fails, an older file stays whole.

#include <weft/module.h>
#include <weft/tensor.h>

#include <map>
#include <string>
#include <vector>

namespace weft {

using TensorMap = std::map<std::string, Tensor>;

/// Writes tensors of any dtype as a safetensors file.
void save_tensors(const std::string& path, const TensorMap& tensors);
/// Reads a safetensors file. The tensors are copies, so the file may change afterwards.
TensorMap load_tensors(const std::string& path);

namespace detail {
void save_variables(const std::string& path, const std::vector<NamedVariable>& variables);
void load_variables(const std::string& path, std::vector<NamedVariable> variables);
}  // namespace detail

/// Writes a module's variables, all as of one moment, as a safetensors file with PyTorch's names.
template <class Module>
void save(const std::string& path, const Module& module) {
  detail::save_variables(path, named_variables(module));
}

/// Replaces all of a module's variables from a safetensors file, or none. Names and shapes must
/// match; floating dtypes are converted. A tied variable needs only one of its names.
template <class Module>
void load(const std::string& path, Module& module) {
  detail::load_variables(path, named_variables(module));
}

/// Reads an IDX file, the format of MNIST, gzipped or not.
Tensor load_idx(const std::string& path);

/// Writes a u8 image, [height, width] or [height, width, channels] with 1 to 4 channels.
void save_png(const std::string& path, const Tensor& image);

}  // namespace weft
