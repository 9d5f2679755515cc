#include "job.h"

#include <fmt/core.h>
#include <weft/weft.h>

#include <cmath>
#include <stdexcept>

using namespace weft;

namespace bench {
namespace {

Tensor noise(const Shape& shape) { return uniform(shape, {.low = -1, .high = 1}); }

bool reads_tokens(const Workload& workload) { return workload.network.stack.vocabulary > 0; }

Tensor make_input(const Workload& workload) {
  if (reads_tokens(workload)) return randint(0, workload.network.stack.vocabulary, workload.input);
  return noise(workload.input);
}

std::int64_t count_classes(const Architecture& net) {
  return net.family == "gpt" ? net.stack.vocabulary : net.widths.back();
}

/// How many of the input's first axes have a label for each entry.
int labelled_axes(const Architecture& net) {
  return net.family == "gpt" || net.family == "lstm" ? 2 : 1;
}

/// Makes a batch that gives its labels away: noisy copies of one pattern per class, or tokens whose
/// remainder by the number of classes is the label.
std::function<Tensor(const Tensor& labels)> batch_maker(const Workload& workload) {
  const Shape shape = workload.input;
  const std::int64_t classes = count_classes(workload.network);
  if (reads_tokens(workload)) {
    const std::int64_t tokens_per_class = workload.network.stack.vocabulary / classes;
    return [=](const Tensor& labels) {
      return reshape(labels, {shape[0], -1}) + classes * randint(0, tokens_per_class, shape);
    };
  }
  std::vector<std::int64_t> pattern_shape(workload.input.begin() + labelled_axes(workload.network),
                                          workload.input.end());
  pattern_shape.insert(pattern_shape.begin(), classes);
  const Tensor patterns = noise(pattern_shape);
  return
      [=](const Tensor& labels) { return reshape(take(patterns, labels), shape) + noise(shape); };
}

/// Each batch recurs with a third of its labels redrawn, so the task can be learnt but not
/// memorized, and gradients keep a realistic size however long it runs.
void add_examples(const Workload& workload, std::vector<Tensor>& inputs,
                  std::vector<Tensor>& labels) {
  constexpr int kBatches = 8, kLabellings = 8;
  const Architecture& net = workload.network;
  const std::int64_t count = workload.input[0] * (labelled_axes(net) == 2 ? workload.input[1] : 1);
  const auto draw_labels = [&] { return randint(0, count_classes(net), {count}); };

  const auto make_batch = batch_maker(workload);
  for (int i = 0; i < kBatches; ++i) {
    labels.push_back(draw_labels());
    inputs.push_back(make_batch(labels[i]));
  }
  for (int i = kBatches; i < kBatches * kLabellings; ++i) {
    const Tensor redrawn = uniform({count}) < 1.0 / 3;
    labels.push_back(where(redrawn, draw_labels(), labels[i % kBatches]));
  }
}

std::unique_ptr<optim::Optimizer> make_optimizer(const Network& net, const Update& update) {
  if (update.kind == "adamw") {
    return std::make_unique<optim::AdamW>(net.variables, optim::AdamWOptions{.lr = update.lr});
  }
  return std::make_unique<optim::Sgd>(
      net.variables, optim::SgdOptions{.lr = update.lr, .momentum = update.momentum});
}

/// While it lives, tensors are computed on the CPU.
class OnCpu {
 public:
  OnCpu() { set_default_device("cpu"); }
  ~OnCpu() { set_default_device(before_); }

 private:
  std::string before_ = default_device();
};

}  // namespace

Job::Job(const Workload& workload, const JobOptions& options) : compiled_(options.compiled) {
  // Another device might round the random numbers differently, and would build kernels for them.
  std::optional<OnCpu> on_cpu(std::in_place);
  manual_seed(0);
  network_ = make_network(workload);
  if (workload.trains()) {
    add_examples(workload, inputs_, labels_);
    optimizer_ = make_optimizer(network_, workload.update);
  } else {
    inputs_ = {make_input(workload)};
  }
  for (const Tensor& inputs : inputs_) eval(inputs);
  for (const Tensor& labels : labels_) eval(labels);

  infer_ = network_.forward;
  train_ = [this](const Tensor& inputs, const Tensor& labels) {
    return optimizer_->minimize([&] { return cross_entropy(network_.forward(inputs), labels); });
  };
  on_cpu.reset();
  if (options.memory_share)
    compile_options_.memory_budget =
        *options.memory_share * static_cast<double>(plan().memory_bytes);
  if (compiled_) {
    infer_ = compile(infer_, compile_options_);
    train_ = compile(train_, compile_options_);
  }
}

void Job::keep_part(int part, int parts) {
  for (std::vector<Tensor>* list : {&inputs_, &labels_}) {
    for (Tensor& batch : *list) eval(batch = chunk(batch, parts)[part]);
  }
}

void Job::save(const std::string& path) const {
  TensorMap tensors;
  for (const auto& [name, variable] : network_.variables) tensors[name] = variable;
  const auto add_list = [&](std::string_view name, const std::vector<Tensor>& list) {
    for (std::size_t i = 0; i < list.size(); ++i) tensors[fmt::format("{}.{}", name, i)] = list[i];
  };
  add_list("inputs", inputs_);
  add_list("labels", labels_);
  save_tensors(path, tensors);
}

PlanSummary Job::plan() const {
  const Graph graph = optimizer_ ? trace(train_, {inputs_[0].type(), labels_[0].type()})
                                 : trace(infer_, {inputs_[0].type()});
  return graph.plan({}, compile_options_);
}

void Job::upload_batches() const {
  for (const Tensor& inputs : inputs_) eval(sum(inputs));
  for (const Tensor& labels : labels_) eval(sum(labels));
  synchronize();
}

void Job::call() {
  const Tensor& inputs = inputs_[calls_ % inputs_.size()];
  if (optimizer_) {
    result_ = train_(inputs, labels_[calls_ % labels_.size()]);
    if (!std::isfinite(result_.item<float>())) throw std::runtime_error("training diverged");
  } else {
    result_ = infer_(inputs);
    if (!compiled_) eval(result_);
    synchronize();
  }
  ++calls_;
}

}  // namespace bench
