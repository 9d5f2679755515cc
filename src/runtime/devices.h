#pragma once

#include <weft/device.h>

#include <tuple>
#include <vector>

#include "plan/planner.h"

namespace weft::runtime {

const plan::Backend& default_backend();

/// While it lives, the CPU stands in for a GPU as this thread's default device.
class PreferHost {
 public:
  PreferHost();
  PreferHost(const PreferHost&) = delete;
  PreferHost& operator=(const PreferHost&) = delete;
  ~PreferHost();

 private:
  bool outer_;
};

/// The default one for null.
const plan::Backend& backend_of(ir::Device device);
/// Those that the program has named so far. Naming a GPU opens it.
std::vector<const plan::Backend*> open_backends();

/// What a plan depends on, besides its function.
struct Settings {
  const plan::Backend* default_backend;
  Precision precision;
  bool allows_tf32, allows_winograd;
  auto fields() const { return std::tie(default_backend, precision, allows_tf32, allows_winograd); }
};

Settings settings();

/// Plans a function on the device of its nodes. Where those differ, it is cut into parts.
std::unique_ptr<plan::Executable> prepare(const ir::Function& function,
                                          const plan::Interface& interface);
std::unique_ptr<plan::Executable> prepare_on(const plan::Backend& backend,
                                             const ir::Function& function,
                                             const plan::Interface& interface);

}  // namespace weft::runtime
