#pragma once

// The one kernel generator. It writes in the subset of C that CUDA and GLSL share.

#include <cstdint>
#include <string>
#include <vector>

#include "backends/gpu/driver.h"

namespace weft::gpu {

/// What an argument may start from, besides one of the plan's storages.
enum Base : int {
  kNoBase = -1,
  /// Memory that is the routine's alone while it runs.
  kScratch = -2,
  /// A u32 that is set once a kernel has met a fault, and the FaultReport that it then fills.
  kFaultFlag = -3,
  kFaultReport = -4,
  /// Not an address, but the number of the running call.
  kCallNumber = -5,
};

/// A 64-bit word: `value` more than its base.
struct Argument {
  int base;
  std::int64_t value;
};

/// The address of the view's first element.
inline Argument argument_for(const plan::View& view) {
  return {view.storage, view.layout.offset * static_cast<std::int64_t>(size_of(view.dtype))};
}

/// One launch's worth of code.
struct Shader {
  std::string source;
  int threads;
  std::int64_t groups;
  std::vector<Argument> arguments;
};

/// What a kernel that meets a bad value tells the host.
struct FaultReport {
  enum Kind : std::uint64_t { out_of_range, not_whole, bad_label, untrue };

  /// 0 while there is no fault.
  std::uint64_t call;
  /// The bits of an i64 or f64.
  std::uint64_t value;
  Kind kind;
  /// Literals of the host's.
  std::uintptr_t user, noun;
  std::int64_t size, length;
};

/// The alignment that the widest loads and stores need.
inline constexpr int kVectorBytes = 16;
inline constexpr std::int64_t kScratchAlignment = 256;

struct StorageTraits {
  bool aligned = true;
  /// It is a variable's, so it must be left alone after a fault.
  bool guarded = false;
};

/// Collects the shaders for one kernel, which run one after another.
class Routine {
 public:
  Routine(const Capabilities& capabilities, const std::vector<StorageTraits>& storages)
      : device(capabilities), storages_(storages) {}

  /// Any kernel but a loop or a callback.
  void generate(const plan::Kernel& kernel);

  /// A view of new scratch memory.
  plan::View temporary(DType dtype, Layout dense_layout);
  bool is_aligned(const plan::View& view) const;
  bool is_guarded(const plan::View& view) const;
  /// Threads enough to keep the whole device busy.
  std::int64_t ample_threads() const { return std::int64_t{device.processors} * 1024; }

  const Capabilities& device;
  std::vector<Shader> shaders;
  std::int64_t scratch_bytes = 0;
  /// Sizes and strides are part of the source. Small kernels take them as arguments instead, since
  /// compiling again for each shape would cost far more than it saves.
  bool specializes = true;
  bool needs_wide_indices = false;

 private:
  const std::vector<StorageTraits>& storages_;
};

/// Whether the generator has a kernel for this fused operation.
bool implements(const ir::Fused& op, std::span<const Tensor> inputs);

}  // namespace weft::gpu
