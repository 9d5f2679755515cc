#pragma once

// NVIDIA's libraries. The context must be current, but for destructors.

#include "backends/gpu/cuda/context.h"
#include "backends/gpu/driver.h"

namespace weft::gpu::cuda {

/// A library that is open on one device. It must outlive its calls.
class Library {
 public:
  virtual ~Library() = default;
  /// Null if it cannot do just this. The operands have one floating dtype.
  virtual std::unique_ptr<LibraryCall> plan(const LibraryProduct& product) = 0;
};

// Each throws an Error if it is not installed, or cannot start.

/// For ir::Matmul. It is built if its header is installed.
std::unique_ptr<Library> open_cublaslt(const Context& context);
/// For ir::Conv. Likewise.
std::unique_ptr<Library> open_cudnn(const Context& context);

/// Null unless every rank has NCCL, and a device to itself. It is built if its header is installed.
std::unique_ptr<Link> open_nccl(const Context& context, detail::Transport& transport);

}  // namespace weft::gpu::cuda
