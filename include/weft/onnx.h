#pragma once

#include <weft/error.h>
#include <weft/graph.h>
#include <weft/io.h>
#include <weft/module.h>
#include <weft/runner.h>

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace weft {

namespace onnx {
struct Imported;
}

/// The model is sound, but needs operators, dtypes or settings that weft lacks.
class OnnxUnsupported : public Error {
 public:
  using Error::Error;
};

/// An input or output, as the file declares it.
struct OnnxPort {
  std::string name;
  DType dtype;
  /// None if not even the rank is given. A size that may vary is named.
  std::optional<Shape> shape;
};

/// Makes an output of each run an input of the next.
struct OnnxState {
  std::string output, input;
  /// By default zeros, with any named sizes as the other inputs have them.
  Tensor initial = {};
};

struct OnnxRunnerOptions {
  std::vector<OnnxState> state = {};
  int threads = 1;
};

/// An imported model: a compiled function, and a module whose variables are the file's weights.
/// Any number of threads may call it.
class OnnxModel {
 public:
  const std::vector<OnnxPort>& inputs() const;
  const std::vector<OnnxPort>& outputs() const;
  /// The file's metadata_props, such as class names.
  const std::map<std::string, std::string>& metadata() const;
  /// How many nodes of each operator the outputs need, those of subgraphs included.
  std::map<std::string, int> operator_counts() const;

  /// Whether no shape or branch depends on data, so that it can be inside `compile`.
  bool can_be_compiled() const;

  /// The first output, for the inputs in order.
  template <class... Inputs>
  Tensor operator()(const Inputs&... each) const {
    return run(std::vector<Tensor>{each...})[0];
  }
  /// All outputs, in order.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs) const;
  /// The same by name: `model.run_named({{"ids", ids}, {"mask", mask}}).at("logits")`.
  TensorMap run_named(const TensorMap& inputs) const;
  /// Like `run`, for inputs that may be the caller's memory, which it is done with when it returns.
  /// A model that `can_be_compiled` reads them where they lie; any other copies them.
  using Input = std::variant<Tensor, MemoryView>;
  std::vector<Tensor> run_borrowing(const std::vector<Input>& inputs) const;

  /// The model traced at these input shapes. No shape or branch in it may depend on data.
  Graph graph(const std::vector<Shape>& input_shapes) const;
  /// The views are for the inputs and outputs, in order, that are not state.
  Runner runner(const std::vector<MemoryView>& inputs, const std::vector<MemoryView>& outputs,
                const OnnxRunnerOptions& options = {}) const;

  WEFT_FIELDS(weights_)
  static constexpr bool kNamesItsVariables = true;

 private:
  friend struct onnx::Imported;
  OnnxModel() = default;

  std::shared_ptr<const onnx::Imported> imported_;
  std::vector<NamedVariable> weights_;
};

/// Reads a model and any external data. It keeps no file open.
OnnxModel load_onnx(const std::string& path);
/// The same from memory, for a model with no external data. The bytes are copied.
OnnxModel load_onnx(std::span<const std::byte> bytes);

struct SaveOnnxOptions {
  /// Names for the first inputs and outputs. Any others are "input_N" and "output_N".
  std::vector<std::string> inputs = {}, outputs = {};
  /// Keeps the weights in a second file, the path plus ".data", as is always done from 2 GB up.
  bool external_data = false;
};

namespace detail {
void save_onnx(const std::string& path, const Graph& graph, const std::vector<NamedVariable>& names,
               const SaveOnnxOptions& options);
void save_onnx(const std::string& path, const OnnxModel& model,
               const std::vector<TensorType>& signature, SaveOnnxOptions options);
}  // namespace detail

/// Writes a graph that changes no variable, with its named sizes and the variables' present values.
inline void save_onnx(const std::string& path, const Graph& graph,
                      const SaveOnnxOptions& options = {}) {
  detail::save_onnx(path, graph, {}, options);
}

/// Traces a module or any function of N tensors, and writes that. A module's variables keep their
/// names: `save_onnx("net.onnx", net, {{DType::f32, {"batch", 784}}})`.
template <class Module, std::size_t N>
void save_onnx(const std::string& path, const Module& module, const TensorType (&signature)[N],
               const SaveOnnxOptions& options = {}) {
  std::vector<NamedVariable> names;
  if constexpr (detail::HasFields<const Module>) names = named_variables(module);
  detail::save_onnx(path, trace(module, signature), names, options);
}

/// An imported model keeps all its outputs, and the names of those and of its inputs.
template <std::size_t N>
void save_onnx(const std::string& path, const OnnxModel& model, const TensorType (&signature)[N],
               const SaveOnnxOptions& options = {}) {
  detail::save_onnx(path, model, {signature, signature + N}, options);
}

}  // namespace weft
