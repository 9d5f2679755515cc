#pragma once

#include <memory>
#include <string>

#include "backends/gpu/driver.h"
#include "backends/gpu/exchanges.h"
#include "backends/gpu/faults.h"
#include "backends/gpu/pipelines.h"
#include "backends/gpu/pool.h"

namespace weft::gpu {

/// An open GPU, which lasts until the process ends.
struct Device {
  Device(std::string device_name, std::unique_ptr<Driver> opened)
      : name(std::move(device_name)), driver(std::move(opened)) {}

  const std::string name;
  const std::unique_ptr<Driver> driver;
  Pool pool{name, *driver};
  Pipelines pipelines{*driver};
  Faults faults{*driver, pool};
  Exchanges exchanges{*driver, pool, faults};
};

}  // namespace weft::gpu
