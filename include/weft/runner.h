#pragma once

#include <weft/graph.h>
#include <weft/memory_view.h>

#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

namespace weft {

struct RunnerOptions {
  /// With one thread, `run` never allocates, frees, locks or makes a system call.
  int threads = 1;
};

/// One prepared plan with its own memory and state, for audio callbacks and control loops. It reads
/// and writes the caller's memory. Variables that the graph writes are its state, of which it has a
/// private copy; the others are weights, which it shares. One thread runs it at a time.
class Runner {
 public:
  /// Plans for inputs and outputs laid out as these are. Their elements are not touched.
  Runner(const Graph& graph, const std::vector<MemoryView>& inputs,
         const std::vector<MemoryView>& outputs, const RunnerOptions& options = {});
  Runner(Runner&&) noexcept;
  Runner& operator=(Runner&&) noexcept;
  ~Runner();

  /// The views may lie anywhere, but have the dtypes, sizes and strides that it was made for.
  void run(std::span<const MemoryView> inputs, std::span<const MemoryView> outputs);
  void run(std::initializer_list<MemoryView> inputs, std::initializer_list<MemoryView> outputs) {
    run(std::span(inputs), std::span(outputs));
  }

  /// Returns the state to what it was when the runner was made. It is as safe to call as `run`.
  void reset();
  /// Takes the weights' current values, for the runs that start afterwards. Any thread may call
  /// this, even during a run.
  void refresh_weights();

 private:
  class Prepared;
  std::unique_ptr<Prepared> prepared_;
};

}  // namespace weft
