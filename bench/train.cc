// Times one whole training step: forward, loss, backward, update, and reading the loss.

#include <fmt/core.h>
#include <weft/weft.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "harness.h"
#include "workloads.h"

using namespace weft;

namespace bench {
namespace {

constexpr int kReportedLosses = 5;

class Network {
 public:
  explicit Network(const Workload& workload) : layers_(workload.convs) {
    // Tensors are lazy, so passing one through the layers finds their sizes and computes nothing.
    Tensor x = zeros(workload.input);
    for (const ConvLayer& layer : layers_) {
      convs.push_back({x.size(1), layer.channels, layer.kernel, {.padding = layer.padding}});
      x = convolve(convs.size() - 1, x);
    }
    std::int64_t features = flatten(x, 1).size(1);
    for (const std::int64_t width : workload.widths) {
      linears.emplace_back(std::exchange(features, width), width);
    }
  }

  Tensor operator()(Tensor x) const {
    for (std::size_t i = 0; i < convs.size(); ++i) x = convolve(i, x);
    x = flatten(x, 1);
    for (std::size_t i = 0; i + 1 < linears.size(); ++i) x = relu(linears[i](x));
    return linears.back()(x);
  }

  std::vector<nn::Conv2d> convs;
  std::vector<nn::Linear> linears;
  WEFT_FIELDS(convs, linears)

 private:
  Tensor convolve(std::size_t index, const Tensor& x) const {
    const Tensor y = relu(convs[index](x));
    return layers_[index].pool == 1 ? y : max_pool2d(y, layers_[index].pool);
  }

  std::vector<ConvLayer> layers_;
};

/// Step i takes entry i of each list, cyclically.
struct Examples {
  std::vector<Tensor> inputs, labels;
};

/// Noisy copies of one pattern per class. Each batch recurs with a third of its labels redrawn, so
/// the task can be learnt but not memorized, and gradients keep a realistic size however long it
/// runs.
Examples make_examples(const Workload& workload) {
  constexpr int kBatches = 8, kLabellings = 8;
  const std::int64_t batch = workload.input.front(), classes = workload.widths.back();
  const auto noise = [](const Shape& shape) { return uniform(shape, {.low = -1, .high = 1}); };
  const auto draw_labels = [&] {
    return cast(uniform({batch}, {.dtype = DType::f64}) * classes, DType::i64);
  };

  Shape pattern_shape = workload.input;
  pattern_shape[0] = classes;
  const Tensor patterns = noise(pattern_shape);
  Examples examples;
  for (int i = 0; i < kBatches; ++i) {
    examples.labels.push_back(draw_labels());
    examples.inputs.push_back(take(patterns, examples.labels[i]) + noise(workload.input));
  }
  for (int i = kBatches; i < kBatches * kLabellings; ++i) {
    const Tensor redrawn = uniform({batch}) < 1.0 / 3;
    examples.labels.push_back(where(redrawn, draw_labels(), examples.labels[i % kBatches]));
  }
  for (const Tensor& input : examples.inputs) eval(input);
  for (const Tensor& labels : examples.labels) eval(labels);
  return examples;
}

void export_start(const std::string& path, const Network& net, const Examples& examples) {
  TensorMap tensors;
  for (const auto& [name, variable] : named_variables(net)) tensors[name] = variable;
  const auto add_list = [&](std::string_view name, const std::vector<Tensor>& list) {
    for (std::size_t i = 0; i < list.size(); ++i) tensors[fmt::format("{}.{}", name, i)] = list[i];
  };
  add_list("inputs", examples.inputs);
  add_list("labels", examples.labels);
  save_tensors(path, tensors);
}

std::unique_ptr<optim::Optimizer> make_optimizer(const Network& net, const Update& update) {
  if (update.kind == "adamw") {
    return std::make_unique<optim::AdamW>(net, optim::AdamWOptions{.lr = update.lr});
  }
  return std::make_unique<optim::Sgd>(
      net, optim::SgdOptions{.lr = update.lr, .momentum = update.momentum});
}

template <class Step>
Json time_steps(const Step& step, const Examples& examples, double seconds) {
  std::size_t steps = 0;
  double loss = 0;
  const auto advance = [&] {
    const Tensor result = step(examples.inputs[steps % examples.inputs.size()],
                               examples.labels[steps % examples.labels.size()]);
    ++steps;
    return loss = result.item<float>();
  };
  std::vector<double> first_losses(kReportedLosses);
  std::ranges::generate(first_losses, advance);
  const double ms = median_ms(advance, seconds);
  if (!std::isfinite(loss)) throw std::runtime_error("training diverged");
  return {{"median_ms", ms}, {"steps", steps}, {"losses", first_losses}, {"last_loss", loss}};
}

struct Options {
  std::string name, export_path;
  bool list = false, uncompiled = false, plan = false;
};

Workload find_workload(const std::string& name) {
  std::string names;
  for (const Workload& workload : workloads()) {
    if (workload.name == name) return workload;
    names += " " + workload.name;
  }
  throw std::runtime_error("name one of these workloads:" + names);
}

Json measure(const Options& options, double seconds) {
  if (options.list) return {{"workloads", nlohmann::json(workloads())}};

  const Workload workload = find_workload(options.name);
  const Network net(workload);
  const Examples examples = make_examples(workload);
  if (!options.export_path.empty()) export_start(options.export_path, net, examples);

  const auto optimizer = make_optimizer(net, workload.update);
  const auto step = [&](const Tensor& inputs, const Tensor& labels) {
    return optimizer->minimize([&] { return cross_entropy(net(inputs), labels); });
  };
  if (options.plan) {
    const Graph graph = trace(step, {examples.inputs[0].type(), examples.labels[0].type()});
    fmt::print("{}\n", graph.plan().text);
  }

  Json result = {{"name", workload.name}};
  result.update(options.uncompiled ? time_steps(step, examples, seconds)
                                   : time_steps(compile(step), examples, seconds));
  return result;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  bench::Options options;
  const auto add_options = [&](CLI::App& app) {
    app.add_option("name", options.name, "The workload, such as lenet5-b100 or mlp-b128");
    app.add_flag("--list", options.list, "Describe the workloads and stop");
    app.add_flag("--uncompiled", options.uncompiled, "Call the step without `compile`");
    app.add_flag("--plan", options.plan, "Print the step's plan");
    app.add_option("--export", options.export_path,
                   "Save the first weights and the batches as safetensors, for the peers");
  };
  return bench::run(argc, argv, "Times one whole training step.", add_options,
                    [&](double seconds) { return bench::measure(options, seconds); });
}
