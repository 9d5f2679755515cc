#pragma once

#include <string>
#include <vector>

namespace weft::gpu::cuda {

/// NVRTC, which needs no GPU or driver. Any number of threads may use one at once.
class Compiler {
 public:
  /// 90 stands for compute capability 9.0.
  explicit Compiler(int compute_capability);

  /// Throws an Error if NVRTC is not installed.
  static void require_library();

  /// The version and the options.
  std::string identity() const;
  /// A cubin, or PTX if the GPU is newer than NVRTC. The source can include no headers.
  std::string compile(const std::string& source) const;
  /// Throws the same errors in a quarter of the time, as it stops at unoptimized PTX.
  void check(const std::string& source) const;

 private:
  int architecture_;
  bool makes_cubin_;
  std::vector<std::string> options_;
};

}  // namespace weft::gpu::cuda
