#include "backends/gpu/cuda/context.h"

#include "core/error.h"

namespace weft::gpu::cuda {

const Api& api() {
  // Never destroyed, as static tensors may free their memory last of all.
  static const Api& opened = *new Api;
  return opened;
}

void check(std::string_view where, const char* function, CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char* error = nullptr;
  api().cuGetErrorName(result, &error);
  if (error == nullptr) fail(where, "{} failed with error {}", function, static_cast<int>(result));
  fail(where, "{} failed with {}", function, error);
}

int attribute_of(CUdevice device, CUdevice_attribute attribute) {
  int value = 0;
  check("cuda", "cuDeviceGetAttribute", api().cuDeviceGetAttribute(&value, attribute, device));
  return value;
}

int compute_capability_of(CUdevice device) {
  return (attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10) +
         attribute_of(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

std::size_t memory_of(CUdevice device) {
  std::size_t bytes = 0;
  check("cuda", "cuDeviceTotalMem", api().cuDeviceTotalMem(&bytes, device));
  return bytes;
}

Context::Context(std::string name, CUdevice device) : name_(std::move(name)) {
  call(api().cuDevicePrimaryCtxRetain, &context_, device);
  const Current current(*this);
  queue_ = new_stream();
}

CUstream Context::new_stream() const {
  CUstream stream = nullptr;
  call(api().cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  return stream;
}

Event Context::new_event(CUevent_flags flags) const {
  CUevent event = nullptr;
  call(api().cuEventCreate, &event, flags);
  return Event(event);
}

Current::Current(const Context& context) noexcept
    : pushed_(api().cuCtxPushCurrent(context.context_) == CUDA_SUCCESS) {}

Current::~Current() {
  CUcontext popped = nullptr;
  if (pushed_) api().cuCtxPopCurrent(&popped);
}

}  // namespace weft::gpu::cuda
