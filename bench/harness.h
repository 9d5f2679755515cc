#pragma once

// What the benchmark programs share: options, timing and the JSON on their last line.

#include <CLI/CLI.hpp>
#include <functional>
#include <nlohmann/json.hpp>
#include <vector>

namespace bench {

using Json = nlohmann::ordered_json;

/// The time of one run.
double time_ms(const std::function<void()>& work);
double median(std::vector<double> values);
/// The median time of `work` over about `seconds`, after a warm-up.
double median_ms(const std::function<void()>& work, double seconds);

/// A benchmark's `main`. `add_options` extends --device, --threads, --simd and --seconds; what
/// `measure` returns is printed as one line, together with the device and the thread count.
int run(int argc, char** argv, const char* description,
        const std::function<void(CLI::App&)>& add_options,
        const std::function<Json(double seconds)>& measure);

}  // namespace bench
