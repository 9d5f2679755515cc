#include "cases/topics.h"

namespace weft::test {
namespace {

/// The input, four weights and the first states. Errors shrink from step to step with such weights.
std::vector<Input> layer_of(const Sizes& input, std::int64_t units, int gates, int states) {
  const double bound = 2.0 / static_cast<double>(units + 2);
  std::vector<Input> inputs{of(input), of({gates * units, input[2]}, -0.5, 0.5),
                            of({gates * units, units}, -bound, bound), of({gates * units}),
                            of({gates * units})};
  inputs.insert(inputs.end(), states, of({input[1], units}));
  return inputs;
}

InputSizes sizes_of(const std::vector<Input>& inputs) {
  InputSizes sizes;
  for (const Input& input : inputs) sizes.push_back(input.sizes);
  return sizes;
}

RecurrentWeights weights_in(In x) { return {x[1], x[2], x[3], x[4]}; }

void add_layer(CaseTable& table, const std::string& name, int gates, int states,
               const Function& layer) {
  const auto sized = [&](const Sizes& input, std::int64_t units) {
    return sizes_of(layer_of(input, units, gates, states));
  };
  const std::string call =
      fmt::format("recurrent(torch.{}, x0, [x1, x2, x3, x4], x5{})",
                  name == "rnn" ? "rnn_tanh" : name, states == 2 ? ", x6" : "");
  table.add(name + " from a state", call, layer_of({5, 3, 4}, 7, gates, states), layer)
      .in(kFloats)
      .also(sized({1, 1, 1}, 1))
      .also(sized({3, 1, 2}, 40))
      .also(sized({2, 19, 3}, 17))
      .also(sized({14, 10, 3}, 13))
      .also(sized({3, 2, 2}, 90))
      .also(sized({2, 2, 2}, 101))
      .also(sized({3, 0, 2}, 4))
      .timed(sized({8, 4, 8}, 16), sized({64, 32, 64}, 128));
}

}  // namespace

void add_recurrent(CaseTable& table) {
  add_layer(table, "rnn", 1, 1, [](In x) { return rnn(x[0], weights_in(x), x[5]); });
  add_layer(table, "gru", 3, 1, [](In x) { return gru(x[0], weights_in(x), x[5]); });
  add_layer(table, "lstm", 4, 2, [](In x) {
    const auto [hidden, cells] = lstm(x[0], weights_in(x), x[5], x[6]);
    return concat({hidden, slice(cells, 0, -1, cells.size(0))});
  });
  std::vector<Input> bare = layer_of({4, 2, 3}, 5, 4, 0);
  bare.resize(3);
  table
      .add("lstm with no biases or state",
           "recurrent(torch.lstm, x0, [x1, x2], *[x0.new_zeros(2, 5)] * 2)[:-1]", bare,
           [](In x) { return lstm(x[0], {x[1], x[2]}).first; })
      .views();
}

}  // namespace weft::test
