#pragma once

// Every error names the file. Saving is atomic: if it fails, an older file stays whole.

#include <weft/grad.h>
#include <weft/module.h>
#include <weft/tensor.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace weft {

using TensorMap = std::map<std::string, Tensor>;

struct SaveOptions {
  /// For a sharded checkpoint: the most data in one file, unless a single tensor is larger.
  std::uint64_t shard_bytes = 5'000'000'000;
};

/// Writes the format that the path's ending names: .npz; .index.json, with safetensors shards
/// beside it; .npy or .pb (ONNX), which hold one tensor; and for any other, safetensors.
void save_tensors(const std::string& path, const TensorMap& tensors,
                  const SaveOptions& options = {});
/// Reads any of those, or a folder with model.safetensors or its index. A tensor that has no name
/// takes the file's. The tensors are copies, so the file may change afterwards.
TensorMap load_tensors(const std::string& path);

/// The same, for a file of one tensor.
void save_tensor(const std::string& path, const Tensor& tensor);
Tensor load_tensor(const std::string& path);

namespace detail {
void save_variables(const std::string& path, const std::vector<NamedVariable>& variables);
void load_variables(const std::string& path, std::vector<NamedVariable> variables);
void save_checkpoint(const std::string& path, std::vector<NamedVariable> variables);
void load_checkpoint(const std::string& path, std::vector<NamedVariable> variables);

template <class... Parts>
std::vector<NamedVariable> checkpoint_variables(const Parts&... parts) {
  static_assert((holds_variables<Parts>() && ...),
                "weft: a checkpoint holds only variables; keep a number or a tensor in a Variable");
  return named_variables(std::tie(parts...));
}
}  // namespace detail

/// Writes a module's variables, all as of one moment, as `save_tensors` does. Their names are those
/// of `named_variables`.
template <class Module>
void save(const std::string& path, const Module& module) {
  detail::save_variables(path, named_variables(module));
}

/// Replaces all of a module's variables from a file of tensors, or none. Names and shapes must
/// match; floating dtypes are converted. A tied variable needs only one of its names.
template <class Module>
void load(const std::string& path, Module& module) {
  detail::load_variables(path, named_variables(module));
}

/// Writes all that a run needs to go on with the same bits, as one safetensors file: the default
/// generator, and these parts, such as a model, its optimizer and its batches.
template <class... Parts>
void save_checkpoint(const std::string& path, const Parts&... parts) {
  detail::save_checkpoint(path, detail::checkpoint_variables(parts...));
}

/// Restores all of a checkpoint, or nothing. The parts must come in the order they were saved in.
template <class... Parts>
void load_checkpoint(const std::string& path, Parts&... parts) {
  detail::load_checkpoint(path, detail::checkpoint_variables(parts...));
}

/// Reads an IDX file, the format of MNIST, gzipped or not.
Tensor load_idx(const std::string& path);

struct ImageOptions {
  /// 1 (grey), 2 (grey and alpha), 3 (RGB) or 4 (RGBA), whatever the file has.
  int channels = 3;
};

/// Reads a PNG or JPEG as u8 [height, width, channels], turned upright if a camera says so.
Tensor load_image(const std::string& path, const ImageOptions& options = {});

/// Writes a u8 image, [height, width] or [height, width, channels] with 1 to 4 channels.
void save_png(const std::string& path, const Tensor& image);

}  // namespace weft
