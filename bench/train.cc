// Times whole networks. A call is a training step (forward, loss, backward, update, and reading
// the loss), or for a workload with no update, one forward pass and the wait for it.

#include <fmt/core.h>
#include <weft/device.h>
#include <weft/profile.h>

#include <fstream>
#include <iostream>
#include <map>

#include "harness.h"
#include "job.h"

namespace bench {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ConvLayer, channels, kernel, padding, pool, stride, groups, norm,
                                   activation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Block, convs, residual, shortcut, activation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Stack, layers, width, heads, vocabulary)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Architecture, family, convs, blocks, averages, widths, stack)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Update, kind, lr, momentum)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Workload, name, input, network, update, races, untuned)

namespace {

// peer.py makes as many.
constexpr int kFirstCalls = 5;
constexpr int kProfiledCalls = 3;

struct Options {
  std::vector<std::string> names;
  std::string export_path;
  bool list = false, serve = false, plan = false, profile = false;
  JobOptions job;
};

Json list_choices() {
  Json devices = Json::object();
  for (const weft::DeviceInfo& device : weft::devices()) devices[device.name] = device.features;
  return {{"workloads", nlohmann::json(workloads())}, {"devices", devices}};
}

struct Start {
  double first_ms;
  /// Each loss, or the last call's outputs.
  std::vector<float> results;
};

Start make_first_calls(Job& job, const Workload& workload) {
  job.upload_batches();
  const double first_ms = time_ms([&] { job.call(); });
  std::vector<float> results = job.result();
  for (int i = 1; i < kFirstCalls; ++i) {
    job.call();
    if (workload.trains()) results.push_back(job.result()[0]);
  }
  return {first_ms, workload.trains() ? results : job.result()};
}

void print_profile(Job& job, const std::string& name) {
  const weft::Profiler profiler;
  for (int i = 0; i < kProfiledCalls; ++i) job.call();
  std::cout << name << ", " << kProfiledCalls << " calls:\n" << profiler << '\n';
}

Json time_workload(const Workload& workload, const Options& options, double seconds) {
  Job job(workload, options.job);
  const Start start = make_first_calls(job, workload);
  Json result = {{"name", workload.name},
                 {"median_ms", median_ms([&] { job.call(); }, seconds)},
                 {"first_ms", start.first_ms},
                 {"steps", job.calls()}};
  if (workload.trains()) result.update({{"losses", start.results}, {"last_loss", job.result()[0]}});
  // These come last, or they would do some of the first call's work.
  if (options.plan) std::cout << job.plan().text << '\n';
  if (options.profile) print_profile(job, workload.name);
  return result;
}

/// Returns what is resident now. Memory that is merely pooled would hide some of the growth.
std::int64_t restart_peak_bytes() {
  weft::release_caches();
  if (!(std::ofstream("/proc/self/clear_refs") << "5" << std::flush))
    throw std::runtime_error("cannot reset the peak of resident memory");
  return weft::peak_resident_bytes();
}

/// Answers a race as peer.py does: prepares workloads, and times any that it has prepared.
void serve(const Options& options) {
  std::map<std::string, Job> jobs;
  for (std::string line; std::getline(std::cin, line);) {
    const Json request = Json::parse(line);
    const Workload workload = find_workload(request.at("name"));
    Job& job = jobs.try_emplace(workload.name, workload, options.job).first->second;
    Json reply;
    if (request.contains("seconds")) {
      reply = {{"median_ms", median_ms([&] { job.call(); }, request["seconds"])}};
    } else {
      const bool measures_memory = request.value("memory", false);
      const std::int64_t before = measures_memory ? restart_peak_bytes() : 0;
      const Start start = make_first_calls(job, workload);
      reply = {{"first_ms", start.first_ms}, {"results", Json::array({start.results})}};
      if (measures_memory)
        reply.update({{"grown_bytes", weft::peak_resident_bytes() - before},
                      {"planned_bytes", job.plan().memory_bytes}});
    }
    std::cout << reply << '\n' << std::flush;
  }
}

Json measure(const Options& options, double seconds) {
  if (options.list) return list_choices();
  if (options.serve) {
    serve(options);
    return Json::object();
  }

  const Workload last = find_workload(options.names.empty() ? "" : options.names.back());
  if (!options.export_path.empty()) {
    if (options.names.size() > 1) throw std::runtime_error("--export takes one workload");
    Job(last, {}).save(options.export_path);
    return {{"name", last.name}};
  }
  for (std::size_t i = 0; i + 1 < options.names.size(); ++i) {
    std::cout << time_workload(find_workload(options.names[i]), options, seconds) << '\n'
              << std::flush;
  }
  return time_workload(last, options, seconds);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Options options;
  const auto add_options = [&](CLI::App& app) {
    app.add_option("names", options.names, "Workloads, such as lenet5-b100. Each prints a line");
    app.add_flag("--list", options.list, "Describe the workloads and devices, and stop");
    app.add_flag("--serve", options.serve, "Answer a race's requests on standard input");
    app.add_flag("--uncompiled{false}", options.job.compiled, "Call without `compile`");
    app.add_option("--memory-share", options.job.memory_share,
                   "A budget, as a share of the plan's bytes");
    app.add_flag("--plan", options.plan, "Print the plan");
    app.add_flag("--profile", options.profile, "Print each kernel's time over a few calls");
    app.add_option("--export", options.export_path,
                   "Save the first weights and the batches as safetensors for the peers, and stop");
  };
  return bench::run(argc, argv, "Times one training step, or one forward pass.", add_options,
                    [&](double seconds) { return bench::measure(options, seconds); });
}
