#pragma once

#include "backends/gpu/cuda/context.h"
#include "backends/gpu/driver.h"

namespace weft::gpu::cuda {

/// The ways in which launches may share the device.
struct Overlap {
  /// A kernel may begin before those that it waits for have ended.
  bool starts_early;
  /// Launches that do not wait run beside each other.
  bool side_by_side;
};

/// Launches as a CUDA graph. The context must be current, but for the destructor.
class Graph final : public Recording {
 public:
  /// Captures them on a stream that nothing else is using.
  Graph(const Context& context, CUstream stream, std::span<const Launch> launches, Overlap overlap);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() override;

  /// Only one thread may do this at a time.
  void enqueue() const;

 private:
  const Context& context_;
  CUgraphExec executable_ = nullptr;
};

}  // namespace weft::gpu::cuda
