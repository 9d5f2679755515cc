#include <fmt/format.h>
#include <weft/device.h>
#include <weft/profile.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>

#include "commands.h"

namespace weft::cli {
namespace {

using Json = nlohmann::ordered_json;

double milliseconds_in(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

/// Sorted.
std::vector<double> times_of(const auto& call, double seconds) {
  constexpr std::size_t kFewest = 5, kMost = 100'000;
  std::vector<double> times;
  for (double total = 0; times.size() < kFewest || (total < seconds * 1e3 && times.size() < kMost);)
    total += times.emplace_back(milliseconds_in(call));
  std::ranges::sort(times);
  return times;
}

void print_figures(const Json& figures) {
  const auto ms = [&](const char* key) { return figures[key].get<double>(); };
  for (const auto& input : figures["inputs"].items())
    fmt::print("{}: {}\n", input.key(), input.value().get<std::string>());
  fmt::print("median {:.4g} ms, 99th percentile {:.4g} ms, over {} calls on {}\n", ms("median_ms"),
             ms("p99_ms"), figures["calls"].get<int>(), default_device());
  fmt::print("load {:.4g} ms, first run {:.4g} ms, peak memory {:.1f} MB\n", ms("load_ms"),
             ms("first_run_ms"), ms("peak_bytes") / 1e6);
}

}  // namespace

void bench(const BenchOptions& options) {
  constexpr int kProfiledCalls = 5;
  std::optional<OnnxModel> loaded;
  const double load_ms = milliseconds_in([&] { loaded = load_onnx(options.model); });
  const OnnxModel& model = loaded.value();
  const std::vector<Tensor> inputs = read_or_make_inputs(model, options.inputs);
  eval(inputs);
  const auto call = [&] {
    // Reading the results waits for a GPU.
    for (const Tensor& result : model.run(inputs)) result.bytes();
  };
  const double first_ms = milliseconds_in(call);
  const std::vector<double> times = times_of(call, options.seconds);

  Json figures{{"median_ms", times[times.size() / 2]},
               {"p99_ms", times[times.size() * 99 / 100]},
               {"load_ms", load_ms},
               {"first_run_ms", first_ms},
               {"peak_bytes", peak_resident_bytes()},
               {"calls", times.size()},
               {"device", default_device()},
               {"threads", num_threads()},
               {"inputs", Json::object()}};
  for (std::size_t i = 0; i < inputs.size(); ++i)
    figures["inputs"][model.inputs()[i].name] = to_string(inputs[i].type());
  if (!options.json) print_figures(figures);
  if (options.profile) {
    const Profiler profiler;
    for (int i = 0; i < kProfiledCalls; ++i) call();
    if (!options.json) std::cout << '\n' << kProfiledCalls << " calls:\n" << profiler << '\n';
    for (const auto& [name, tasks, milliseconds] : profiler.kernels())
      figures["profile"].push_back({{"kernel", name}, {"ms", milliseconds / kProfiledCalls}});
  }
  if (options.json)
    fmt::print("{}\n", figures.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace weft::cli
