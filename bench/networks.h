#pragma once

// The workloads' networks, with random weights. networks.py has their twins in PyTorch, and
// networks_jax.py in JAX.

#include <weft/module.h>
#include <weft/tensor.h>

#include <functional>
#include <vector>

#include "workloads.h"

namespace bench {

struct Network {
  std::function<weft::Tensor(const weft::Tensor&)> forward;
  std::vector<weft::NamedVariable> variables;
};

/// Batch norm is in training mode if the workload trains.
Network make_network(const Workload& workload);

}  // namespace bench
