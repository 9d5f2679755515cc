// Times data-parallel training steps. Each rank of the job runs it, and rank 0's line is the one to
// read.

#include <weft/dist.h>
#include <weft/weft.h>

#include "harness.h"
#include "job.h"

using namespace weft;

namespace bench {
namespace {

struct Options {
  std::string name;
  int steps = 20;
  bool whole_batches = false, alone = false;
  dist::DataParallelOptions parallel;
};

/// The ranks must make the same number of calls, so it cannot go by the clock. A median would hide
/// the waits for a slow rank.
double mean_ms(int calls, const std::function<void()>& work) {
  work();
  return time_ms([&] {
           for (int i = 0; i < calls; ++i) work();
         }) /
         calls;
}

double all_reduce_ms(std::int64_t bytes, int calls) {
  const auto reduce = compile([](const Tensor& x) { return dist::all_reduce(x); });
  const Tensor x = ones({bytes / 4});
  return mean_ms(calls, [&] { reduce(x); });
}

std::int64_t trained_bytes(const Job& job) {
  std::int64_t bytes = 0;
  for (const auto& [name, variable] : job.variables())
    bytes += variable.frozen() ? 0 : 4 * variable.value().numel();
  return bytes;
}

Json measure(const Options& options) {
  constexpr int kFirstCalls = 5;
  Job job(find_workload(options.name), {});
  if (!options.whole_batches) job.keep_part(dist::rank(), dist::world_size());
  if (!options.alone) dist::data_parallel(job.optimizer(), options.parallel);
  std::vector<float> losses;
  for (int i = 0; i < kFirstCalls; ++i) {
    job.call();
    losses.push_back(job.result()[0]);
  }
  dist::barrier();
  const double step_ms = mean_ms(options.steps, [&] { job.call(); });
  return {{"rank", dist::rank()},
          {"losses", losses},
          {"step_ms", dist::all_reduce(full({}, step_ms), dist::Reduction::amax).item<double>()},
          {"gradient_bytes", trained_bytes(job)},
          {"latency_ms", all_reduce_ms(4, 200)},
          {"all_reduce_ms", all_reduce_ms(trained_bytes(job), options.steps)}};
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Options options;
  const auto add_options = [&](CLI::App& app) {
    app.add_option("name", options.name, "A workload, such as tower8x64-b64")->required();
    app.add_option("--steps", options.steps, "How many to time")->check(CLI::PositiveNumber);
    app.add_flag("--whole-batches", options.whole_batches,
                 "Give each rank a batch, not a part of one");
    app.add_flag("--alone", options.alone, "Exchange nothing, to see what the machine allows");
    app.add_flag("--shard-state", options.parallel.shard_state);
    app.add_flag("--sync-batch-norm", options.parallel.sync_batch_norm);
    app.add_option("--bucket-bytes", options.parallel.bucket_bytes);
  };
  return bench::run(argc, argv, "Times one data-parallel training step.", add_options,
                    [&](double /*seconds*/) { return bench::measure(options); });
}
