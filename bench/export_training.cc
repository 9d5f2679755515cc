// Trains each layer and each optimizer for a few steps, and saves what crosscheck_training.py needs
// to do the same in PyTorch. Each row has its PyTorch form beside it.

#include <fmt/core.h>
#include <weft/weft.h>

#include <memory>

#include "harness.h"

using namespace weft;

namespace bench {
namespace {

constexpr int kSteps = 20;
/// So few that they are learnt by heart, and the losses depend strongly on each update.
constexpr int kBatches = 3;
constexpr std::int64_t kTokens = 11;

using Variables = std::vector<NamedVariable>;
using Forward = std::function<Tensor(const Tensor& x, nn::Mode mode)>;
using Loss = std::function<Tensor(const Tensor& x, const Tensor& target)>;

struct Model {
  Variables variables;
  Forward forward;
  /// PyTorch's expression for the module, and for its output from `m` and `x`.
  std::string torch, torch_call;
};

struct Trainer {
  /// Gives a function that takes one step, and returns the loss before it.
  std::function<Loss(const Variables&, const Loss&)> start;
  /// PyTorch's expression for the optimizer of the module `m`, or for a `Trainer` around it.
  std::string torch;
};

struct Run {
  std::string name;
  Model model;
  TensorType input;
  Trainer trainer;
  nn::Mode mode = nn::train;
  int batches = kBatches;
};

template <class Module, class Call>
Model model(Module module, const std::string& torch, Call call, const std::string& torch_call) {
  const auto held = std::make_shared<Module>(std::move(module));
  const auto forward = [=](const Tensor& x, nn::Mode mode) { return call(*held, x, mode); };
  return {named_variables(*held), forward, torch, torch_call};
}

template <class Module>
Model model(Module module, const std::string& torch) {
  const auto call = [](const Module& m, const Tensor& x, [[maybe_unused]] nn::Mode mode) {
    if constexpr (std::is_invocable_v<const Module&, Tensor, nn::Mode>) {
      return m(x, mode);
    } else {
      return m(x);
    }
  };
  return model(std::move(module), torch, call, "m(x)");
}

/// Its last states count towards the loss too.
template <class Layer>
Model recurrent(Layer layer, const std::string& torch) {
  const auto call = [](const Layer& m, const Tensor& x, nn::Mode mode) {
    const auto join = [](const auto&... parts) { return concat({flatten(parts)...}); };
    const auto result = m(x, mode);
    return std::apply(join, result.weft_fields());
  };
  return model(std::move(layer), torch, call, "end_to_end(m(x))");
}

template <class Layer>
Model causal(Layer layer, const std::string& torch, const std::string& torch_call) {
  const auto call = [](const Layer& m, const Tensor& x, nn::Mode mode) {
    return m(x, mode, {.causal = true});
  };
  return model(std::move(layer), torch, call, torch_call);
}

template <class Optimizer, class Options>
Trainer trainer(const Options& options, const std::string& torch,
                const optim::Controls& controls = {}) {
  const auto start = [=](const Variables& variables, const Loss& loss) -> Loss {
    const auto optimizer = std::make_shared<Optimizer>(variables, options, controls);
    return compile([=](const Tensor& x, const Tensor& target) {
      return optimizer->minimize([&] { return loss(x, target); });
    });
  };
  return {start, torch};
}

Trainer lbfgs(const optim::LbfgsOptions& options, const std::string& torch) {
  const auto start = [=](const Variables& variables, const Loss& loss) -> Loss {
    const auto optimizer = std::make_shared<optim::Lbfgs>(variables, options);
    return [=](const Tensor& x, const Tensor& target) {
      return optimizer->minimize([&] { return loss(x, target); });
    };
  };
  return {start, torch};
}

Trainer sgd(const optim::SgdOptions& options, const std::string& torch) {
  return trainer<optim::Sgd>(options, torch);
}

Trainer clipped_by_value(double lr, double limit) {
  const auto start = [=](const Variables& variables, const Loss& loss) -> Loss {
    const auto optimizer = std::make_shared<optim::Sgd>(variables, optim::SgdOptions{.lr = lr});
    return compile([=, &variables](const Tensor& x, const Tensor& target) {
      auto [value, gradients] =
          value_and_grad([&](const Variables&) { return loss(x, target); })(variables);
      optim::clip_grad_value(gradients, limit);
      optimizer->update(gradients);
      return value;
    });
  };
  return {start, fmt::format("Trainer(SGD(m.parameters(), {}), max_value={})", lr, limit)};
}

class Table {
 public:
  void add_layer(const std::string& name, Model layer, const Shape& input,
                 DType dtype = DType::f32) {
    runs.push_back({name,
                    std::move(layer),
                    {dtype, input},
                    sgd({.lr = 0.2, .momentum = 0.9}, "SGD(m.parameters(), 0.2, 0.9)")});
  }

  void add_optimizer(const std::string& name, const Trainer& how, DType dtype = DType::f32) {
    nn::Sequential net(
        nn::Linear(6, 12), [](const Tensor& x) { return tanh(x); }, nn::Linear(12, 3));
    nn::to(net, dtype);
    runs.push_back({name,
                    model(std::move(net),
                          "nn.Sequential(nn.Linear(6, 12), nn.Tanh(), "
                          "nn.Linear(12, 3))"),
                    {dtype, {8, 6}},
                    how});
  }

  std::vector<Run> runs;
};

// clang-format off

void add_dense_layers(Table& table) {
  using namespace nn;
  table.add_layer("Linear", model(Linear(7, 5), "nn.Linear(7, 5)"), {2, 3, 7});
  table.add_layer("Linear without bias", model(Linear(7, 5, {.bias = false}), "nn.Linear(7, 5, bias=False)"), {4, 7});
  table.add_layer("Embedding", model(Embedding(kTokens, 5), "nn.Embedding(11, 5)"), {3, 4}, DType::i64);
  table.add_layer("Embedding padded", model(Embedding(kTokens, 5, {.padding_idx = -2}), "nn.Embedding(11, 5, padding_idx=-2)"), {6, 4}, DType::i64);
  // The two libraries draw other masks, so they can agree only where nothing is dropped.
  table.add_layer("Dropout in eval mode", model(Sequential(Linear(7, 9), Dropout(0.5), Linear(9, 4)), "nn.Sequential(nn.Linear(7, 9), nn.Dropout(0.5), nn.Linear(9, 4))"), {5, 7});
  table.runs.back().mode = nn::eval;
  table.add_layer("Sequential nested", model(Sequential(Sequential(Linear(7, 9), relu), Linear(9, 4)), "nn.Sequential(nn.Sequential(nn.Linear(7, 9), nn.ReLU()), nn.Linear(9, 4))"), {5, 7});
}

void add_convolutions(Table& table) {
  using namespace nn;
  table.add_layer("Conv1d", model(Conv1d(4, 6, 3, {.stride = 2, .padding = 2, .dilation = 2}), "nn.Conv1d(4, 6, 3, 2, 2, 2)"), {2, 4, 11});
  table.add_layer("Conv2d", model(Conv2d(3, 5, {3, 2}, {.stride = {1, 2}, .padding = {1, 0}}), "nn.Conv2d(3, 5, (3, 2), (1, 2), (1, 0))"), {2, 3, 5, 6});
  table.add_layer("Conv2d grouped", model(Conv2d(4, 6, 3, {.groups = 2, .bias = false}), "nn.Conv2d(4, 6, 3, groups=2, bias=False)"), {2, 4, 5, 5});
  table.add_layer("Conv3d", model(Conv3d(2, 3, {2, 3, 1}, {.padding = 1}), "nn.Conv3d(2, 3, (2, 3, 1), padding=1)"), {2, 2, 3, 4, 2});
  table.add_layer("ConvTranspose1d", model(ConvTranspose1d(4, 3, 3, {.stride = 2, .dilation = 2}), "nn.ConvTranspose1d(4, 3, 3, 2, dilation=2)"), {2, 4, 5});
  table.add_layer("ConvTranspose2d", model(ConvTranspose2d(4, 6, {3, 2}, {.stride = 2, .padding = {1, 0}, .output_padding = {1, 0}, .groups = 2}), "nn.ConvTranspose2d(4, 6, (3, 2), 2, (1, 0), (1, 0), 2)"), {2, 4, 3, 3});
  table.add_layer("ConvTranspose3d", model(ConvTranspose3d(3, 2, 2, {.bias = false}), "nn.ConvTranspose3d(3, 2, 2, bias=False)"), {2, 3, 2, 3, 2});
}

/// Each follows a layer, so that the gradient of its input counts.
void add_norms(Table& table) {
  using namespace nn;
  const auto after_linear = [](auto norm, const std::string& torch) { return model(Sequential(Linear(5, 6), std::move(norm)), fmt::format("nn.Sequential(nn.Linear(5, 6), {})", torch)); };
  const auto after_conv = [](auto norm, const std::string& torch) { return model(Sequential(Conv2d(3, 6, 3), std::move(norm)), fmt::format("nn.Sequential(nn.Conv2d(3, 6, 3), {})", torch)); };
  table.add_layer("BatchNorm 1d", after_linear(BatchNorm(6, {.eps = 0.01, .momentum = 0.3}), "nn.BatchNorm1d(6, 0.01, 0.3)"), {8, 5});
  table.add_layer("BatchNorm 2d", after_conv(BatchNorm(6), "nn.BatchNorm2d(6)"), {3, 3, 5, 4});
  table.add_layer("BatchNorm without affine", after_conv(BatchNorm(6, {.affine = false}), "nn.BatchNorm2d(6, affine=False)"), {3, 3, 5, 4});
  table.add_layer("BatchNorm in eval mode", after_conv(BatchNorm(6), "nn.BatchNorm2d(6)"), {3, 3, 5, 4});
  table.runs.back().mode = nn::eval;
  table.add_layer("LayerNorm", after_linear(LayerNorm(6), "nn.LayerNorm(6)"), {2, 3, 5});
  table.add_layer("LayerNorm of two axes", after_linear(LayerNorm({3, 6}, {.eps = 0.1, .bias = false}), "nn.LayerNorm((3, 6), 0.1, bias=False)"), {2, 3, 5});
  table.add_layer("RMSNorm", after_linear(RMSNorm(6), "nn.RMSNorm(6)"), {2, 3, 5});
  table.add_layer("RMSNorm without affine", after_linear(RMSNorm({3, 6}, {.eps = 0.1, .affine = false}), "nn.RMSNorm((3, 6), 0.1, False)"), {2, 3, 5});
  table.add_layer("GroupNorm", after_conv(GroupNorm(2, 6), "nn.GroupNorm(2, 6)"), {3, 3, 5, 4});
}

void add_attention(Table& table) {
  using namespace nn;
  const Shape input{2, 5, 12};
  const std::string torch = "nn.MultiheadAttention(12, 3, batch_first=True)";
  const auto itself = [](const MultiheadAttention& m, const Tensor& x, Mode mode) { return m(x, mode); };
  const auto another = [](const MultiheadAttention& m, const Tensor& x, Mode mode) { return m(narrow(x, 1, 0, 2), x, flip(x, 2), mode); };
  const auto masked = [](const MultiheadAttention& m, const Tensor& x, Mode mode) { return m(x, mode, {.mask = arange(5) < reshape(tensor({2, 4}), {2, 1, 1, 1})}); };
  table.add_layer("MultiheadAttention", model(MultiheadAttention(12, 3), torch, itself, "m(x, x, x)[0]"), input);
  table.add_layer("MultiheadAttention to another", model(MultiheadAttention(12, 3), torch, another, "m(x[:, :2], x, x.flip(2))[0]"), input);
  table.add_layer("MultiheadAttention padded", model(MultiheadAttention(12, 3), torch, masked, "m(x, x, x, torch.arange(5) >= torch.tensor([[2], [4]]))[0]"), input);
  table.add_layer("MultiheadAttention causal", causal(MultiheadAttention(12, 3, {.bias = false}), "nn.MultiheadAttention(12, 3, bias=False, batch_first=True)", "m(x, x, x, attn_mask=future(x))[0]"), input);
  table.add_layer("MultiheadAttention rotary", causal(MultiheadAttention(12, 2, {.rotary_base = 100}), "nn.MultiheadAttention(12, 2)", "rotary_attention(m, x, 100)"), input);
  table.add_layer("TransformerEncoderLayer", model(TransformerEncoderLayer(12, 3, {.feedforward = 20, .dropout = 0}), "nn.TransformerEncoderLayer(12, 3, 20, 0, batch_first=True)"), input);
  table.add_layer("TransformerEncoderLayer as in GPT", causal(TransformerEncoderLayer(12, 3, {.feedforward = 20, .dropout = 0, .gelu = true, .eps = 0.01, .norm_first = true, .bias = false}),
                  "nn.TransformerEncoderLayer(12, 3, 20, 0, 'gelu', 0.01, batch_first=True, norm_first=True, bias=False)", "m(x, future(x))"), input);
  table.add_layer("TransformerEncoderLayer in eval mode", model(TransformerEncoderLayer(12, 3, {.feedforward = 20}), "nn.TransformerEncoderLayer(12, 3, 20, batch_first=True)"), input);
  table.runs.back().mode = nn::eval;
}

template <class Layer>
void add_recurrent(Table& table, const std::string& name) {
  table.add_layer(name, recurrent(Layer(5, 7), fmt::format("nn.{}(5, 7)", name)), {4, 3, 5});
  table.add_layer(name + " deep and bidirectional", recurrent(Layer(5, 6, {.layers = 2, .batch_first = true, .bidirectional = true}), fmt::format("nn.{}(5, 6, 2, batch_first=True, bidirectional=True)", name)), {2, 4, 5});
  table.add_layer(name + " without bias", recurrent(Layer(5, 7, {.layers = 2, .bias = false}), fmt::format("nn.{}(5, 7, 2, bias=False)", name)), {3, 2, 5});
}

void add_rules(Table& table) {
  using namespace optim;
  table.add_optimizer("Sgd", sgd({.lr = 0.3}, "SGD(m.parameters(), 0.3)"));
  table.add_optimizer("Sgd with momentum", sgd({.lr = 0.1, .momentum = 0.8, .weight_decay = 0.05}, "SGD(m.parameters(), 0.1, 0.8, weight_decay=0.05)"));
  table.add_optimizer("Sgd with Nesterov", sgd({.lr = 0.1, .momentum = 0.8, .weight_decay = 0.05, .nesterov = true}, "SGD(m.parameters(), 0.1, 0.8, weight_decay=0.05, nesterov=True)"));
  table.add_optimizer("Adam defaults", trainer<Adam>(AdamOptions{}, "Adam(m.parameters())"));
  table.add_optimizer("Adam", trainer<Adam>(AdamOptions{0.05, 0.8, 0.9, 0.01, 0.1}, "Adam(m.parameters(), 0.05, (0.8, 0.9), 0.01, 0.1)"));
  table.add_optimizer("AdamW defaults", trainer<AdamW>(AdamWOptions{.lr = 0.05}, "AdamW(m.parameters(), 0.05)"));
  table.add_optimizer("AdamW", trainer<AdamW>(AdamWOptions{0.05, 0.8, 0.9, 0.01, 0.5}, "AdamW(m.parameters(), 0.05, (0.8, 0.9), 0.01, 0.5)"));
  table.add_optimizer("RmsProp defaults", trainer<RmsProp>(RmsPropOptions{}, "RMSprop(m.parameters())"));
  table.add_optimizer("RmsProp", trainer<RmsProp>(RmsPropOptions{0.01, 0.9, 0.01, 0.1, 0.7, true}, "RMSprop(m.parameters(), 0.01, 0.9, 0.01, 0.1, 0.7, True)"));
  table.add_optimizer("Adagrad defaults", trainer<Adagrad>(AdagradOptions{}, "Adagrad(m.parameters())"));
  table.add_optimizer("Adagrad", trainer<Adagrad>(AdagradOptions{0.2, 0.1, 0.05, 0.02, 0.01}, "Adagrad(m.parameters(), 0.2, 0.1, 0.05, 0.02, 0.01)"));
  table.add_optimizer("Adadelta defaults", trainer<Adadelta>(AdadeltaOptions{}, "Adadelta(m.parameters())"));
  table.add_optimizer("Adadelta", trainer<Adadelta>(AdadeltaOptions{2, 0.8, 1e-4, 0.1}, "Adadelta(m.parameters(), 2, 0.8, 1e-4, 0.1)"));
  table.add_optimizer("Lamb defaults", trainer<Lamb>(LambOptions{.lr = 0.05}, "Lamb(m.parameters(), 0.05, (0.9, 0.999), 1e-6, 0.01)"));
  table.add_optimizer("Lamb", trainer<Lamb>(LambOptions{0.1, 0.8, 0.9, 0.01, 0.5}, "Lamb(m.parameters(), 0.1, (0.8, 0.9), 0.01, 0.5)"));
}

void add_lbfgs(Table& table) {
  table.add_optimizer("Lbfgs", lbfgs({.lr = 0.3, .max_iter = 1, .line_search = false}, "LBFGS(m.parameters(), 0.3, 1)"));
  table.runs.back().batches = 1;
  // So many iterations would magnify the roundings of f32.
  table.add_optimizer("Lbfgs with a short history", lbfgs({.lr = 0.1, .max_iter = 4, .history_size = 5, .line_search = false}, "LBFGS(m.parameters(), 0.1, 4, history_size=5)"), DType::f64);
  table.runs.back().batches = 1;
}

void add_controls(Table& table) {
  using namespace optim;
  const auto add = [&](const std::string& name, const Controls& controls, const std::string& torch) {
    table.add_optimizer(name, trainer<AdamW>(AdamWOptions{.lr = 0.05, .weight_decay = 0.2}, fmt::format("Trainer(o := AdamW(m.parameters(), 0.05, weight_decay=0.2), {})", torch), controls));
  };
  add("schedule step_decay", {step_decay(6, 0.5)}, "StepLR(o, 6, 0.5)");
  add("schedule exponential_decay", {exponential_decay(0.9)}, "ExponentialLR(o, 0.9)");
  add("schedule linear_decay", {linear_decay(12, 0.2)}, "LinearLR(o, 1, 0.2, 12)");
  add("schedule cosine_decay", {cosine_decay(20, 0.1)}, "CosineAnnealingLR(o, 20, 0.005)");
  add("schedule warm_up", {warm_up(5, cosine_decay(15))}, "SequentialLR(o, [LinearLR(o, 1 / 5, 1, 4), CosineAnnealingLR(o, 15)], [5])");
  table.add_optimizer("clipping by norm", trainer<Sgd>(SgdOptions{.lr = 0.4}, "Trainer(SGD(m.parameters(), 0.4), max_norm=0.6)", {.max_grad_norm = 0.6}));
  table.add_optimizer("clipping by value", clipped_by_value(0.4, 0.05));
  const auto is_first = [](const NamedVariable& x) { return x.name.starts_with("0."); };
  const auto is_bias = [](const NamedVariable& x) { return x.name.ends_with("bias"); };
  table.add_optimizer("groups", trainer<AdamW>(AdamWOptions{.lr = 0.05, .weight_decay = 0.5},
      "Trainer(o := AdamW([dict(params=m[0].weight, lr=0.01), dict(params=m[0].bias, lr=0.01, weight_decay=0), dict(params=m[2].weight), dict(params=m[2].bias, weight_decay=0)], 0.05, weight_decay=0.5), StepLR(o, 6, 0.5))",
      {.schedule = step_decay(6, 0.5), .groups = {{.variables = is_first, .lr_scale = 0.2}, {.variables = is_bias, .weight_decay = 0}}}));
}

// clang-format on

std::vector<Run> all_runs() {
  Table table;
  add_dense_layers(table);
  add_convolutions(table);
  add_norms(table);
  add_attention(table);
  add_recurrent<nn::RNN>(table, "RNN");
  add_recurrent<nn::GRU>(table, "GRU");
  add_recurrent<nn::LSTM>(table, "LSTM");
  add_rules(table);
  add_lbfgs(table);
  add_controls(table);
  return std::move(table.runs);
}

std::string file_of(const std::string& folder, const Run& run, std::string_view part) {
  return fmt::format("{}/{}.{}.safetensors", folder, run.name, part);
}

/// Floats are normal, and integers are tokens.
Tensor draw_several(int count, const TensorType& type) {
  std::vector<Tensor> draws(count);
  for (Tensor& draw : draws)
    draw = is_floating(type.dtype) ? normal(type.shape, {.dtype = type.dtype})
                                   : randint(0, kTokens, type.shape);
  return stack(draws);
}

/// "inputs" and "targets", with a batch for each entry of their first axis.
TensorMap draw_batches(const Run& run) {
  const Tensor inputs = draw_several(run.batches, run.input);
  const TensorType output = run.model.forward(inputs[0], nn::eval).type();
  return {{"inputs", inputs}, {"targets", draw_several(run.batches, output)}};
}

/// In eval mode, so that running statistics count.
double test_loss(const Run& run, const TensorMap& batches) {
  return mse_loss(run.model.forward(batches.at("inputs")[0], nn::eval), batches.at("targets")[0])
      .item<double>();
}

/// Saves the first weights and the batches. The last of the losses is the test loss.
Json train(const std::string& folder, const Run& run) {
  const TensorMap batches = draw_batches(run);
  save(file_of(folder, run, "weights"), run.model.variables);
  save_tensors(file_of(folder, run, "batches"), batches);
  const Loss step = run.trainer.start(run.model.variables, [&](const Tensor& x, const Tensor& y) {
    return mse_loss(run.model.forward(x, run.mode), y);
  });
  std::vector<double> losses;
  for (int i = 0; i < kSteps; ++i) {
    const int batch = i % run.batches;
    losses.push_back(
        step(batches.at("inputs")[batch], batches.at("targets")[batch]).item<double>());
  }
  losses.push_back(test_loss(run, batches));
  return {{"module", run.model.torch},
          {"call", run.model.torch_call},
          {"trainer", run.trainer.torch},
          {"training", run.mode == nn::train},
          {"losses", losses}};
}

/// The test loss with the weights that PyTorch has trained.
Json test_trained(const std::string& folder, Run& run) {
  load(file_of(folder, run, "trained"), run.model.variables);
  return test_loss(run, load_tensors(file_of(folder, run, "batches")));
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  std::string folder, prefix;
  bool loads = false;
  const auto add_options = [&](CLI::App& app) {
    app.add_option("--folder", folder, "For the files")->required()->check(CLI::ExistingDirectory);
    app.add_option("--prefix", prefix, "Only the runs whose names start so");
    app.add_flag("--load", loads, "Test the weights that PyTorch has trained, and do not train");
  };
  const auto measure = [&](double) {
    bench::Json results = bench::Json::object();
    for (bench::Run& run : bench::all_runs()) {
      if (!run.name.starts_with(prefix)) continue;
      // So that a run has the same batches whichever others are chosen.
      manual_seed(1);
      results[run.name] = loads ? bench::test_trained(folder, run) : bench::train(folder, run);
    }
    return bench::Json{{"runs", results}};
  };
  return bench::run(argc, argv, "Trains each layer and optimizer, for comparison with PyTorch.",
                    add_options, measure);
}
