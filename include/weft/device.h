#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft {

struct DeviceInfo {
  std::string name;
  /// What it runs on here, such as "AVX2, 512 KB of L2".
  std::string features;
};

/// The devices of this machine: "cpu"; "reference", whose naive loops are the oracle; and its GPUs,
/// such as "cuda:0" and "vulkan:1". Wherever a name is taken, "cuda" and "vulkan" mean the first.
std::vector<DeviceInfo> devices();

/// Where tensors are computed: the last one set, else `WEFT_DEVICE`, else "cpu".
std::string default_device();
void set_default_device(const std::string& name);

/// Waits until the devices have finished all that was asked of them. Like any read, it throws if a
/// GPU has met a bad index in one of this thread's calls.
void synchronize();

enum class Precision : std::uint8_t { f32, bf16, f16 };

/// What matmul and convolution may round their f32 operands and results to, in all threads. They
/// add in f32, and tensors and weights stay f32. It is f32 unless it is set.
Precision current_precision();
void set_precision(Precision precision);

/// Whether CUDA may round the operands of large f32 products to 11 bits, for its tensor cores. It
/// may not, unless this is set.
bool allows_tf32();
void set_allows_tf32(bool allowed);

/// Whether 3 x 3 convolutions may be computed with Winograd's transforms, which take as little as a
/// quarter of the multiplications and round a little more. They may, unless this is cleared.
bool allows_winograd();
void set_allows_winograd(bool allowed);

/// Threads that one CPU call may use, the caller among them: the last count set, else
/// `WEFT_THREADS`, else the processors that this process may run on. Results do not depend on it.
int num_threads();
void set_num_threads(int count);

/// Drops the cached plans of uncompiled code, and returns pooled memory, the GPUs' too.
void release_caches();

}  // namespace weft
