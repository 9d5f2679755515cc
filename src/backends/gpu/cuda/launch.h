#pragma once

// Putting one kernel or library call on a stream. The context must be current throughout.

#include "backends/gpu/cuda/context.h"
#include "backends/gpu/driver.h"

namespace weft::gpu::cuda {

std::unique_ptr<Pipeline> load_kernel(const Context& context, const std::string& binary,
                                      int threads);

/// The addresses that a library call is given.
struct Operands {
  void* first;
  void* second;
  void* bias;
  void* output;
  void* workspace;
};

class Call : public LibraryCall {
 public:
  explicit Call(const LibraryProduct& product) : adds_bias_(product.adds_bias) {}

  bool adds_bias() const { return adds_bias_; }
  /// The stream may be capturing.
  virtual void enqueue(CUstream stream, const Operands& operands) const = 0;

 private:
  bool adds_bias_;
};

/// If it `starts_early`, a kernel may begin before those ahead of it have ended, and must wait for
/// them itself. That needs compute capability 9.0, and that all of them are weft's own kernels.
void enqueue(CUstream stream, const Launch& launch, bool starts_early);

}  // namespace weft::gpu::cuda
