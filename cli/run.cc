#include <fmt/format.h>
#include <fmt/ranges.h>
#include <weft/ops.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "commands.h"

namespace weft::cli {
namespace {

std::string text_of(const Tensor& x) {
  std::ostringstream text;
  text << x;
  return text.str();
}

std::string summary_of(const Tensor& x) {
  constexpr std::int64_t kMostShown = 16, kFirstShown = 6;
  if (x.numel() <= kMostShown) return text_of(flatten(x));
  std::string first = text_of(narrow(flatten(x), 0, 0, kFirstShown));
  first.insert(first.size() - 1, ", ...");
  return fmt::format("{}\n  min {}, max {} at {}, mean {:.6g}", first, text_of(amin(x)),
                     text_of(amax(x)), text_of(argmax(x)),
                     mean(cast(x, DType::f64)).item<double>());
}

/// Any other name is likelier a mistake, such as the model's own external weights.
void check_ending(const std::string& path) {
  constexpr std::array kEndings{".npy", ".npz", ".pb", ".safetensors"};
  if (std::ranges::none_of(kEndings, [&](const char* ending) { return path.ends_with(ending); }))
    throw Error(fmt::format("--output {} must end in one of {}", path, fmt::join(kEndings, " ")));
}

}  // namespace

void run(const RunOptions& options) {
  if (std::error_code ignored; std::filesystem::equivalent(options.model, options.output, ignored))
    throw Error("--output would overwrite the model " + options.model);
  if (!options.output.empty()) check_ending(options.output);
  const OnnxModel model = load_onnx(options.model);
  const std::vector<Tensor> results = model.run(read_inputs(model, options.inputs));
  TensorMap named;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::string& name = model.outputs()[i].name;
    named[name] = results[i];
    if (options.output.empty())
      fmt::print("{}: {}\n  {}\n", name, to_string(results[i].type()), summary_of(results[i]));
  }
  if (!options.output.empty()) save_tensors(options.output, named);
}

}  // namespace weft::cli
