#include "runtime/devices.h"

#include <weft/device.h>

#include <atomic>
#include <cstdlib>

#include "backends/cpu/backend.h"
#include "backends/gpu/backend.h"
#include "backends/reference/backend.h"
#include "core/error.h"
#include "core/util.h"

namespace weft {
namespace {

auto host_backends() { return std::array{&cpu::backend(), &reference::backend()}; }

std::atomic<const plan::Backend*> chosen = nullptr;
thread_local bool prefers_host = false;

const plan::Backend* find_backend(std::string_view where, const std::string& name) {
  for (const plan::Backend* backend : host_backends()) {
    if (backend->name() == name) return backend;
  }
  if (const plan::Backend* backend = gpu::find_backend(where, name)) return backend;
  fail(where, "there is no device \"{}\"; this machine has {}", name,
       fmt::join(map_each(devices(), [](const DeviceInfo& device) { return device.name; }), ", "));
}

const plan::Backend& users_choice() {
  if (const plan::Backend* backend = chosen) return *backend;
  static const plan::Backend* const from_environment = [] {
    const char* name = std::getenv("WEFT_DEVICE");
    return find_backend("WEFT_DEVICE", name != nullptr && *name != '\0' ? name : "cpu");
  }();
  return *from_environment;
}

}  // namespace

runtime::PreferHost::PreferHost() : outer_(std::exchange(prefers_host, true)) {}
runtime::PreferHost::~PreferHost() { prefers_host = outer_; }

const plan::Backend& runtime::default_backend() {
  const plan::Backend& backend = users_choice();
  return backend.is_on_host() || !prefers_host ? backend : cpu::backend();
}

const plan::Backend& runtime::backend_of(ir::Device device) {
  return device != nullptr ? *find_backend("to", *device) : default_backend();
}

std::string Tensor::device() const {
  return runtime::backend_of(ir::Node::of(*this).device).name();
}

Tensor Tensor::to(const std::string& device) const {
  const Blame op("to");
  return ir::emit(ir::Identity{false, &find_backend("to", device)->name()}, {*this});
}

std::vector<const plan::Backend*> runtime::open_backends() {
  std::vector<const plan::Backend*> open = gpu::open_backends();
  append(open, host_backends());
  return open;
}

runtime::Settings runtime::settings() {
  return {&default_backend(), current_precision(), allows_tf32(), allows_winograd()};
}

void synchronize() {
  for (const plan::Backend* backend : runtime::open_backends()) backend->synchronize();
}

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> found;
  for (const plan::Backend* backend : host_backends())
    found.push_back({backend->name(), backend->features()});
  append(found, gpu::devices());
  return found;
}

std::string default_device() { return runtime::default_backend().name(); }

void set_default_device(const std::string& name) {
  chosen = find_backend("set_default_device", name);
}

}  // namespace weft
