// Times the operations of the case table: by itself, or on request for race_ops.py.

#include <fmt/core.h>
#include <weft/weft.h>

#include <algorithm>
#include <iostream>
#include <optional>
#include <stdexcept>

#include "trials.h"

using namespace weft;
using namespace weft::test;

namespace bench {
namespace {

/// x with each element of its last axis twice, so that `every_other` gives x back.
Tensor spread_out(const Tensor& x) {
  if (x.rank() == 0) return x;
  Sizes pairs = x.shape().sizes();
  pairs.push_back(2);
  return flatten(broadcast_to(unsqueeze(x, -1), pairs), -2);
}

Tensor every_other(const Tensor& x) { return x.rank() == 0 ? x : slice(x, -1, 0, {}, 2); }

/// PyTorch is made to copy its views, so weft must not hand back an argument either.
void check_are_copies(const Tensors& results, const Tensors& arguments) {
  for (const Tensor& result : results) {
    for (const Tensor& argument : arguments) {
      const auto memory = argument.bytes();
      const std::byte* start = result.bytes().data();
      if (std::less()(start, memory.data()) || !std::less()(start, memory.data() + memory.size())) {
        continue;
      }
      throw std::runtime_error("a result shares an argument's memory, so timing it is unfair");
    }
  }
}

/// One benchmark with its inputs drawn. "forward" computes the value and "backward" the value and
/// the gradients, both through `compile` if the operation allows it; "uncompiled" is the value too.
class Workbench {
 public:
  explicit Workbench(const Benchmark& benchmark)
      : strided_(benchmark.strided),
        trial_(draw_trial(benchmark.line, benchmark.line.dtypes[0], Grain::fine)),
        stored_(trial_.inputs),
        forward_([this](const Tensors& stored) { return value(stored); }),
        backward_([this](const Tensors& stored, const Tensor& cotangent) {
          return value_and_gradients(trial_.line->function, viewed(stored), trial_.varied,
                                     cotangent);
        }) {
    if (strided_) std::ranges::transform(stored_, stored_.begin(), spread_out);
    eval(stored_);
    if (!trial_.line->traits.eager) {
      forward_ = compile(forward_);
      backward_ = compile(backward_);
    }
  }
  // The functions hold `this`.
  Workbench(const Workbench&) = delete;
  Workbench& operator=(const Workbench&) = delete;

  /// Saves what the timed functions compute, for PyTorch to compare with.
  Json save(const std::string& path) const {
    Tensors results = has_backward() ? backward_(stored_, trial_.cotangent) : Tensors(1);
    results[0] = forward_(stored_);
    eval(results);
    check_are_copies(results, stored_);
    if (has_backward()) check_are_copies(results, {trial_.cotangent});
    TensorMap tensors;
    Json description = export_trial(trial_, results, "trial", tensors);
    description["strided"] = strided_;
    save_tensors(path, tensors);
    return description;
  }

  /// The milliseconds of each pass, or of `only` one.
  Json time(double seconds, const std::string& only = "") const {
    Json times = Json::object();
    const auto time_pass = [&](const std::string& pass, const std::function<void()>& work) {
      if (only.empty() || only == pass) times[pass] = median_ms(work, seconds);
    };
    time_pass("forward", [&] { wait_for(forward_(stored_)); });
    time_pass("uncompiled", [&] { eval(value(stored_)); });
    if (has_backward()) time_pass("backward", [&] { eval(backward_(stored_, trial_.cotangent)); });
    return times;
  }

  std::string plan(bool backward) const {
    std::vector<TensorType> types;
    for (const Tensor& x : stored_) types.push_back(x.type());
    backward = backward && has_backward();
    if (backward) types.push_back(trial_.cotangent.type());
    const auto body = [&](std::span<const Tensor> x) {
      return backward ? backward_({x.begin(), x.end() - 1}, x.back())
                      : Tensors{forward_({x.begin(), x.end()})};
    };
    return Graph(types, body).plan().text;
  }

 private:
  /// Reading, unlike `eval`, costs nothing if the tensor is already computed.
  static void wait_for(const Tensor& result) { result.bytes(); }

  bool has_backward() const { return !trial_.varied.empty(); }

  Tensors viewed(Tensors stored) const {
    if (strided_) std::ranges::transform(stored, stored.begin(), every_other);
    return stored;
  }

  Tensor value(const Tensors& stored) const { return trial_.line->function(viewed(stored)); }

  bool strided_;
  Trial trial_;
  Tensors stored_;
  Function forward_;
  std::function<Tensors(const Tensors& stored, const Tensor& cotangent)> backward_;
};

struct Options {
  std::vector<std::string> filters;
  std::string only;
  bool list = false, serve = false, plan = false;
};

/// Answers lines of JSON: to prepare the benchmark at an index, and to time the one prepared last.
void serve(const std::vector<Benchmark>& chosen) {
  std::optional<Workbench> workbench;
  const auto answer = [&](const Json& request) -> Json {
    try {
      if (request.contains("seconds")) return workbench.value().time(request.at("seconds"));
      return workbench.emplace(chosen.at(request.at("index"))).save(request.at("path"));
    } catch (const std::exception& error) {
      return {{"error", error.what()}};
    }
  };
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << answer(Json::parse(line)).dump() << '\n' << std::flush;
  }
}

Json time_each(const std::vector<Benchmark>& chosen, const Options& options, double seconds) {
  Json all = Json::object();
  for (const Benchmark& benchmark : chosen) {
    const Workbench workbench(benchmark);
    if (options.plan) fmt::print("{}\n", workbench.plan(options.only == "backward"));
    const Json times = all[benchmark.line.name] = workbench.time(seconds, options.only);
    for (const auto& [pass, ms] : times.items()) {
      fmt::print("{:10.2f} us  {} {}\n", 1000 * ms.get<double>(), benchmark.line.name, pass);
    }
  }
  return all;
}

Json measure(const Options& options, double seconds) {
  std::vector<Benchmark> chosen = benchmarks();
  std::erase_if(chosen, [&](const Benchmark& benchmark) {
    return !is_chosen(benchmark.line.name, options.filters);
  });
  if (chosen.empty()) throw std::runtime_error("no name matches; --list shows them all");
  if (options.serve) {
    serve(chosen);
    return Json::object();
  }
  if (!options.list) return {{"median_ms", time_each(chosen, options, seconds)}};
  Json names = Json::array();
  for (const Benchmark& benchmark : chosen) names.push_back(benchmark.line.name);
  return {{"names", names}};
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Options options;
  const auto add_options = [&](CLI::App& app) {
    bench::add_filters(app, options.filters);
    app.add_option("--only", options.only, "Time one pass, as for a profile")
        ->check(CLI::IsMember({"forward", "backward", "uncompiled"}));
    app.add_flag("--plan", options.plan, "Print each plan; the backward one with --only=backward");
    app.add_flag("--list", options.list, "Name the benchmarks and stop");
    app.add_flag("--serve", options.serve, "Answer race_ops.py on standard input");
  };
  return bench::run(argc, argv, "Times single operations.", add_options,
                    [&](double seconds) { return bench::measure(options, seconds); });
}
