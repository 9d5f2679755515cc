#pragma once

#include <string>
#include <vector>

namespace weft {

struct DeviceInfo {
  std::string name;
  /// What it runs on here, such as "AVX2, 512 KB of L2".
  std::string features;
};

/// The devices of this machine: "cpu", and "reference", whose naive loops are the oracle.
std::vector<DeviceInfo> devices();

/// Where tensors are computed: the last one set, else `WEFT_DEVICE`, else "cpu".
std::string default_device();
void set_default_device(const std::string& name);

/// Waits until the devices have finished all that was asked of them.
void synchronize();

/// Threads that one CPU call may use, the caller among them: the last count set, else
/// `WEFT_THREADS`, else the processors that this process may run on. Results do not depend on it.
int num_threads();
void set_num_threads(int count);

/// Drops the cached plans of uncompiled code, and returns pooled memory to the system.
void release_caches();

}  // namespace weft
