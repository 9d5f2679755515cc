#pragma once

#include <weft/graph.h>
#include <weft/optim.h>
#include <weft/tensor.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "networks.h"

namespace bench {

struct JobOptions {
  bool compiled = true;
  /// A memory budget, as a share of what a step would take without one.
  std::optional<double> memory_share = std::nullopt;
};

/// A workload with its weights and batches, which are the same in every process and on any device.
class Job {
 public:
  Job(const Workload& workload, const JobOptions& options);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  /// Saves the weights as they are now and the batches as safetensors, for the peers.
  void save(const std::string& path) const;
  weft::PlanSummary plan() const;
  const std::vector<weft::NamedVariable>& variables() const { return network_.variables; }
  weft::optim::Optimizer& optimizer() const { return *optimizer_; }
  /// Cuts each batch into equal parts along its first axis, and keeps one.
  void keep_part(int part, int parts);
  /// Puts the batches on the default device, so that no call has to.
  void upload_batches() const;

  /// Trains on the next batch and reads the loss, or runs the network and waits for the device.
  void call();
  std::size_t calls() const { return calls_; }
  /// The last call's loss or outputs.
  std::vector<float> result() const { return result_.to_vector<float>(); }

 private:
  bool compiled_;
  weft::CompileOptions compile_options_;
  Network network_;
  /// Call i takes entry i of each list, cyclically. Inference has no labels.
  std::vector<weft::Tensor> inputs_, labels_;
  std::unique_ptr<weft::optim::Optimizer> optimizer_;
  std::function<weft::Tensor(const weft::Tensor&)> infer_;
  std::function<weft::Tensor(const weft::Tensor&, const weft::Tensor&)> train_;
  std::size_t calls_ = 0;
  weft::Tensor result_;
};

}  // namespace bench
