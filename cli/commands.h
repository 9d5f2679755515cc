#pragma once

#include <weft/onnx.h>
#include <weft/quantize_onnx.h>

#include <cstdint>
#include <string>
#include <vector>

namespace weft::cli {

/// How the command line gives a model's inputs.
struct InputOptions {
  /// FILE or NAME=FILE.
  std::vector<std::string> files;
  /// NAME=N, for the named sizes of the inputs that are made up.
  std::vector<std::string> dims;
};

/// The inputs in order, as the files give them. It is an error to leave one out.
std::vector<Tensor> read_inputs(const OnnxModel& model, const InputOptions& options);
/// The same, but those that no file gives are made up. A named size is 1 unless it is given.
std::vector<Tensor> read_or_make_inputs(const OnnxModel& model, const InputOptions& options);

/// Divides files, and those in folders, into runs that each give all of the inputs.
std::vector<InputOptions> input_sets(const OnnxModel& model, const InputOptions& options);

struct RunOptions {
  std::string model, output;
  InputOptions inputs;
};
void run(const RunOptions& options);

struct BenchOptions {
  std::string model;
  InputOptions inputs;
  double seconds = 1;
  bool profile = false, json = false;
};
void bench(const BenchOptions& options);

struct VerifyOptions {
  std::vector<std::string> folders;
  double rtol = 1e-3, atol = 1e-5;
};
/// Whether all passed.
bool verify(const VerifyOptions& options);

struct InspectOptions {
  std::string model, format = "text";
  InputOptions inputs;
  bool optimized = false;
};
void inspect(const InspectOptions& options);

struct QuantizeCommandOptions {
  std::string model, output;
  InputOptions inputs;
  QuantizeOnnxOptions settings;
};
void quantize(const QuantizeCommandOptions& options);

/// All of the `weft` command, for its own program and for Python's. Returns the exit code.
int run_command(int argc, const char* const* argv);

}  // namespace weft::cli
