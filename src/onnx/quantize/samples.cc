#include "onnx/quantize/samples.h"

#include <weft/ops.h>

#include <algorithm>

#include "core/error.h"
#include "core/util.h"
#include "onnx/ports.h"

namespace weft::onnx {
namespace {

using std::int64_t;
using Tensors = std::vector<Tensor>;

/// All activations of a batch are held at once. A few tokens make many, hence the first limit.
constexpr int64_t kMostSamples = 8, kMostElements = 1 << 18;

Tensors in_order(const std::string& where, const std::vector<OnnxPort>& ports,
                 const TensorMap& set) {
  Tensors inputs(ports.size());
  for (const auto& [name, x] : set) inputs[index_of(where, "input", ports, name)] = x;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (!inputs[i].defined()) fail(where, "the input \"{}\" is missing", ports[i].name);
    eval(inputs[i]);
  }
  return inputs;
}

/// How an input is shared out among the batches of its set.
struct Cut {
  /// Of the first axis, in each batch. 0 gives every batch the whole input.
  int64_t rows = 0;
  /// It is whole inputs along an extra axis.
  bool is_stack = false;
};

/// How many batches it takes for each input to have the rank and any first size that is declared.
int64_t count_needed(const std::vector<OnnxPort>& ports, const Tensors& inputs) {
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const std::optional<Shape>& declared = ports[i].shape;
    if (!declared || inputs[i].rank() == 0) continue;
    if (inputs[i].rank() == declared->rank() + 1) return inputs[i].size(0);
    if (declared->rank() == 0 || (*declared)[0].is_named()) continue;
    const int64_t size = (*declared)[0].value();
    if (size > 0 && inputs[i].size(0) > size) return inputs[i].size(0) / size;
  }
  return 1;
}

Cut cut_into(int64_t count, const OnnxPort& port, const Tensor& x) {
  if (!port.shape || x.rank() == 0 || count == 0 || x.size(0) % count != 0) return {};
  if (x.rank() == port.shape->rank() + 1) return {1, true};
  const bool is_whole = port.shape->rank() > 0 && (*port.shape)[0] == x.size(0);
  return is_whole ? Cut() : Cut{x.size(0) / count};
}

/// If the inputs all have one first size, which may vary, that is taken for the batch. Otherwise 0.
int64_t rows_in_a_batch(const std::vector<OnnxPort>& ports, const Tensors& inputs) {
  int64_t elements = 1;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const std::optional<Shape>& declared = ports[i].shape;
    if (!declared || declared->rank() == 0 || declared->rank() != inputs[i].rank() ||
        !(*declared)[0].is_named() || inputs[i].size(0) != inputs[0].size(0))
      return 0;
    elements += inputs[i].numel();
  }
  // A lone axis is likelier time, as in a recording.
  if (std::ranges::all_of(inputs, [](const Tensor& x) { return x.rank() == 1; })) return 0;
  return std::clamp<int64_t>(kMostElements * inputs[0].size(0) / elements, 1, kMostSamples);
}

Tensor piece_of(const Tensor& x, const Cut& cut, int64_t number) {
  if (cut.rows == 0) return x;
  return cut.is_stack ? x[number] : slice(x, 0, number * cut.rows, (number + 1) * cut.rows);
}

}  // namespace

void Samples::for_each_batch(const std::function<void(const Tensors&)>& visit) const {
  bool has_any = false;
  for (std::size_t set = 0; set < set_count; ++set) {
    const Tensors inputs = in_order(where, ports, read_set(set));
    const int64_t rows = rows_in_a_batch(ports, inputs);
    const int64_t count =
        rows > 0 ? ceil_div(inputs[0].size(0), rows) : count_needed(ports, inputs);
    for (int64_t number = 0; number < count; ++number) {
      Tensors batch;
      for (std::size_t i = 0; i < ports.size(); ++i) {
        const auto& [name, dtype, shape] = ports[i];
        const Cut cut = rows > 0 ? Cut{rows} : cut_into(count, ports[i], inputs[i]);
        if (fits(ports[i], batch.emplace_back(piece_of(inputs[i], cut, number)).type())) continue;
        fail(where, "the input \"{}\" must be {}{} or several of those, but is {} in set {}", name,
             dtype, shape ? to_string(*shape) : "", inputs[i].type(), set);
      }
      eval(batch);
      visit(batch);
      has_any = true;
    }
  }
  if (!has_any) fail(where, "there are no calibration samples");
}

}  // namespace weft::onnx
