// Checks folders in ONNX's test-data layout: model.onnx, and test_data_set_N/{input,output}_K.pb.

#include <fmt/format.h>
#include <weft/ops.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "commands.h"

namespace weft::cli {
namespace {

namespace fs = std::filesystem;

bool has_model(const fs::path& folder) {
  std::error_code ignored;
  return fs::exists(folder / "model.onnx", ignored);
}

/// The shorter names first, which puts 10 after 9.
std::vector<fs::path> entries_in(const fs::path& folder, const std::string& prefix) {
  std::vector<fs::path> entries;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().filename().string().starts_with(prefix)) entries.push_back(entry);
  }
  std::ranges::sort(entries, {},
                    [](const fs::path& path) { return std::pair(path.native().size(), path); });
  return entries;
}

std::vector<fs::path> cases_in(const std::vector<std::string>& folders) {
  std::vector<fs::path> cases;
  for (const std::string& folder : folders) {
    std::vector<fs::path> inner =
        has_model(folder) ? std::vector<fs::path>() : entries_in(folder, "");
    std::erase_if(inner, [](const fs::path& path) {
      return !has_model(path) && entries_in(path, "test_data_set_").empty();
    });
    std::ranges::sort(inner);
    if (inner.empty()) inner.emplace_back(folder);
    cases.insert(cases.end(), inner.begin(), inner.end());
  }
  return cases;
}

/// In the order of the ports if the files name them all, and otherwise in the files' own.
std::vector<Tensor> tensors_in(const fs::path& set, const std::string& prefix,
                               const std::vector<OnnxPort>& ports) {
  std::vector<Tensor> tensors;
  TensorMap named;
  for (const fs::path& file : entries_in(set, prefix)) {
    if (file.extension() != ".pb") continue;
    for (const auto& [name, x] : load_tensors(file.string())) tensors.push_back(named[name] = x);
  }
  if (tensors.size() != ports.size()) return tensors;
  const bool by_name =
      std::ranges::all_of(ports, [&](const OnnxPort& port) { return named.contains(port.name); });
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const Tensor x = by_name ? named.at(ports[i].name) : tensors[i];
    // Older suites, made before NumPy could hold bf16, keep its bits as u16.
    const bool is_bits = ports[i].dtype == DType::bf16 && x.dtype() == DType::u16;
    tensors[i] = is_bits ? from_bytes(x.bytes(), x.shape(), DType::bf16) : x;
  }
  return tensors;
}

template <class T>
void compare_elements(const Tensor& got, const Tensor& want, const std::string& what,
                      const auto& agree) {
  const std::vector<T> ours = got.to_vector<T>(), theirs = want.to_vector<T>();
  const auto [a, b] = std::ranges::mismatch(ours, theirs, agree);
  if (a != ours.end())
    throw Error(fmt::format("{}: element {} is {}, not {}", what, a - ours.begin(), *a, *b));
}

void compare(const Tensor& got, const Tensor& want, const std::string& what,
             const VerifyOptions& options) {
  if (got.type() != want.type())
    throw Error(
        fmt::format("{} is {}, not {}", what, to_string(got.type()), to_string(want.type())));
  if (got.dtype() == DType::u64)
    return compare_elements<std::uint64_t>(got, want, what, std::equal_to());
  if (!is_floating(got.dtype()))
    return compare_elements<std::int64_t>(got, want, what, std::equal_to());
  compare_elements<double>(got, want, what, [&](double a, double b) {
    if (!std::isfinite(b)) return a == b || (std::isnan(a) && std::isnan(b));
    return std::abs(a - b) <= options.atol + (options.rtol * std::abs(b));
  });
}

/// Throws what is wrong.
void check(const fs::path& folder, const VerifyOptions& options) {
  if (!fs::is_directory(folder)) throw Error(folder.string() + " is not a folder");
  const OnnxModel model = load_onnx((folder / "model.onnx").string());
  const std::vector<fs::path> sets = entries_in(folder, "test_data_set_");
  if (sets.empty()) throw Error("it has no test_data_set_N folder");
  for (const fs::path& set : sets) {
    const std::string name = set.filename().string();
    const std::vector<Tensor> got = model.run(tensors_in(set, "input_", model.inputs()));
    const std::vector<Tensor> want = tensors_in(set, "output_", model.outputs());
    if (got.size() != want.size())
      throw Error(
          fmt::format("{} has {} outputs, and the model {}", name, want.size(), got.size()));
    for (std::size_t i = 0; i < got.size(); ++i)
      compare(got[i], want[i], fmt::format("{}, output \"{}\"", name, model.outputs()[i].name),
              options);
  }
}

bool report(const fs::path& folder, const VerifyOptions& options) {
  const std::string name =
      (fs::absolute(folder) / "").lexically_normal().parent_path().filename().string();
  const auto fails = [&](const char* verdict, const std::exception& error) {
    fmt::print("{} {}\n", verdict, name);
    std::fflush(stdout);
    fmt::print(stderr, "  {}\n", error.what());
    return false;
  };
  try {
    check(folder, options);
  } catch (const OnnxUnsupported& error) {
    return fails("UNSUPPORTED", error);
  } catch (const std::exception& error) {
    return fails("FAIL", error);
  }
  fmt::print("PASS {}\n", name);
  return true;
}

}  // namespace

bool verify(const VerifyOptions& options) {
  int passed = 0, failed = 0;
  for (const fs::path& folder : cases_in(options.folders))
    ++(report(folder, options) ? passed : failed);
  fmt::print("{} passed, {} failed\n", passed, failed);
  return failed == 0;
}

}  // namespace weft::cli
