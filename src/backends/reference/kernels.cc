#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/host/elementwise.h"
#include "backends/host/indices.h"
#include "backends/reference/backend.h"
#include "core/table.h"
#include "core/util.h"

namespace weft::reference {
namespace {

using plan::Kernel;
using std::int64_t;

/// An operand, whose elements are numbered in row-major order.
struct Array {
  const plan::View& view;
  std::byte* first;

  int64_t count() const { return view.layout.numel(); }
  int64_t size(int axis) const { return view.shape()[axis < 0 ? axis + view.layout.rank() : axis]; }
  /// The number of elements in this axis and those after it.
  int64_t count_from(int axis) const { return view.layout.axes(axis, view.layout.rank()).numel(); }
  int64_t bytes_each() const { return static_cast<int64_t>(size_of(view.dtype)); }
  std::byte* at(int64_t i) const { return first + (view.layout.distance_to(i) * bytes_each()); }

  template <class T>
  std::vector<T> read() const {
    std::vector<T> values = table_of<T>(count());
    for (int64_t i = 0; i < count(); ++i) values[i] = read_as<T>(at(i), view.dtype);
    return values;
  }

  template <class T>
  void write(const std::vector<T>& values) const {
    const ElementLoop cast = cast_loop(dtype_of<T>, view.dtype);
    for (int64_t i = 0; i < count(); ++i) {
      const void* value = &values[i];
      cast(&value, at(i), 1);
    }
  }
};

/// Runs a program on one element at a time.
class Interpreter {
 public:
  explicit Interpreter(const plan::Program& program)
      : program_(program), values_(program.code.size()) {
    for (const plan::Instruction& instruction : program.code) {
      loops_.push_back(
          instruction.arguments.empty()
              ? nullptr
              : host::loop_for(instruction, program.code[instruction.arguments.back()].dtype));
    }
  }

  void run(const std::vector<Array>& inputs, int64_t element) {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const plan::Instruction& instruction = program_.code[i];
      std::array<const void*, 3> arguments{};
      std::ranges::transform(instruction.arguments, arguments.begin(),
                             [&](int a) { return values_[a].bytes.data(); });
      if (const auto* load = std::get_if<plan::Load>(&instruction.op)) {
        std::memcpy(values_[i].bytes.data(), inputs[load->input].at(element),
                    size_of(instruction.dtype));
      } else if (const auto* literal = std::get_if<plan::Literal>(&instruction.op)) {
        std::memcpy(values_[i].bytes.data(), &literal->bits, sizeof literal->bits);
      } else {
        loops_[i](arguments.data(), values_[i].bytes.data(), 1);
      }
    }
  }

  const void* result(std::size_t output) const {
    return values_[program_.results[output]].bytes.data();
  }

 private:
  struct alignas(ElementBits) Value {
    std::array<std::byte, sizeof(ElementBits)> bytes;
  };

  const plan::Program& program_;
  std::vector<ElementLoop> loops_;
  std::vector<Value> values_;
};

/// For each window and each of its taps, the position that it reads in one channel of the image, or
/// -1 in the padding.
std::vector<int64_t> window_positions(const ir::Window& window, const Array& images,
                                      const Array& windows) {
  std::vector<int64_t> positions;
  for (int64_t w = 0; w < windows.count_from(2); ++w) {
    for (int64_t tap = 0; tap < product(window.size); ++tap) {
      const Extents within = window.tap_position(tap);
      int64_t position = 0;
      for (int i = 0; i < window.rank() && position >= 0; ++i) {
        const int64_t index = w / windows.count_from(i + 3) % windows.size(i + 2);
        const int64_t at = (index * window.stride[i]) + within[i] - window.padding[i];
        position = at < 0 || at >= images.size(i + 2) ? -1 : (position * images.size(i + 2)) + at;
      }
      positions.push_back(position);
    }
  }
  return positions;
}

/// Wide holds every value of the kernel's dtype: double, int64_t or uint64_t.
template <class Wide>
struct Kernels {
  /// Sums of integers wrap.
  using Sum = std::conditional_t<std::floating_point<Wide>, double, std::uint64_t>;
  /// The oracle's own rounding must stay below that of any f64 kernel.
  using Total = std::conditional_t<std::floating_point<Wide>, long double, Sum>;

  const Kernel& kernel;
  std::vector<Array> in, out;

  /// Whether `a` takes the place of `best`, as NaN always does.
  static bool beats(Wide a, Wide best, bool larger) {
    return !std::isnan(best) && (std::isnan(a) || (larger ? a > best : a < best));
  }

  void operator()(const plan::Map&) const {
    Interpreter interpreter(kernel.program);
    for (int64_t i = 0; i < out[0].count(); ++i) {
      interpreter.run(in, i);
      for (std::size_t o = 0; o < out.size(); ++o)
        std::memcpy(out[o].at(i), interpreter.result(o), out[o].bytes_each());
    }
  }

  void operator()(const ir::Reduce& op) const {
    const DType dtype = out[0].view.dtype;
    const ElementBits identity = op.identity(dtype);
    std::vector<Total> totals(out[0].count(), read_as<Wide>(&identity, dtype));
    const Layout targets = Layout::row_major(out[0].view.shape()).broadcast(in[0].view.shape());
    Interpreter interpreter(kernel.program);
    for (int64_t i = 0; i < in[0].count(); ++i) {
      interpreter.run(in, i);
      const auto value = read_as<Wide>(interpreter.result(0), dtype);
      Total& total = totals[targets.distance_to(i)];
      if (op.kind == ir::Reduce::sum) {
        total += value;
      } else if (op.kind == ir::Reduce::prod) {
        total *= value;
      } else if (beats(value, static_cast<Wide>(total), op.kind == ir::Reduce::amax)) {
        total = value;
      }
    }
    out[0].write(std::vector<Wide>(totals.begin(), totals.end()));
  }

  void operator()(const ir::Cumulate& op) const {
    const std::vector<Sum> a = in[0].template read<Sum>(), b = in.back().template read<Sum>();
    const int64_t size = in[0].size(op.axis), inner = in[0].count_from(op.axis + 1);
    std::vector<Total> y(b.begin(), b.end());
    for (int64_t step = 0; step < std::ssize(y); ++step) {
      if (step / inner % size == 0) continue;
      const int64_t i = op.reverse ? std::ssize(y) - 1 - step : step;
      const Total before = y[op.reverse ? i + inner : i - inner];
      y[i] = op.kind == ir::Cumulate::sum
                 ? before + a[i]
                 : (a[i] * before) + (op.kind == ir::Cumulate::linear ? b[i] : 0);
    }
    out[0].write(std::vector<Wide>(y.begin(), y.end()));
  }

  void operator()(const ir::Sort& op) const {
    const std::vector<Wide> x = in[0].template read<Wide>();
    const int64_t size = in[0].size(op.axis), kept = out[0].size(op.axis),
                  inner = in[0].count_from(op.axis + 1);
    std::vector<int64_t> positions(out[0].count()), order(size);
    for (int64_t line = 0; line < std::ssize(x) / size; ++line) {
      const auto value = [&](int64_t i) {
        return x[(((line / inner * size) + i) * inner) + (line % inner)];
      };
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
        return op.descending ? beats(value(a), value(b), true) : beats(value(b), value(a), true);
      });
      for (int64_t i = 0; i < kept; ++i)
        positions[(((line / inner * kept) + i) * inner) + (line % inner)] = order[i];
    }
    out[0].write(positions);
  }

  void operator()(const ir::Matmul&) const {
    const std::vector<Sum> a = in[0].template read<Sum>(), b = in[1].template read<Sum>();
    const int64_t rows = in[0].size(-2), depth = in[0].size(-1), columns = in[1].size(-1);
    std::vector<Sum> c(out[0].count());
    for (int64_t row = 0; row < std::ssize(c) / columns; ++row) {
      const Sum* b_matrix = &b[row / rows * depth * columns];
      for (int64_t k = 0; k < depth; ++k) {
        for (int64_t n = 0; n < columns; ++n)
          c[(row * columns) + n] += a[(row * depth) + k] * b_matrix[(k * columns) + n];
      }
    }
    out[0].write(c);
  }

  void operator()(const ir::Conv& op) const {
    using enum ir::Conv::Role;
    const Array& images = op.role == input_grad ? out[0] : in[0];
    const Array& filters = op.role == weight_grad ? out[0] : in[1];
    const Array& outputs = op.role == forward ? out[0] : in[op.role == input_grad ? 0 : 1];
    const auto values_of = [&](const Array& array) {
      return &array == out.data() ? std::vector<Sum>(array.count()) : array.template read<Sum>();
    };
    std::vector<Sum> x = values_of(images), w = values_of(filters), y = values_of(outputs);
    const std::vector<int64_t> positions = window_positions(op.window, images, outputs);
    const int64_t taps = filters.count_from(2), pixels = images.count_from(2),
                  windows = outputs.count_from(2);
    const int64_t filter_count = filters.size(0), channels = filters.size(1);
    for (int64_t i = 0; i < std::ssize(y); ++i) {
      const int64_t image = i / windows / filter_count, filter = i / windows % filter_count;
      const int64_t first_channel =
          (image * images.size(1)) + (filter / (filter_count / op.groups) * channels);
      for (int64_t channel = 0; channel < channels; ++channel) {
        for (int64_t tap = 0; tap < taps; ++tap) {
          const int64_t position = positions[(i % windows * taps) + tap];
          Sum padding = 0;
          Sum& pixel = position < 0 ? padding : x[((first_channel + channel) * pixels) + position];
          Sum& weight = w[(((filter * channels) + channel) * taps) + tap];
          if (op.role == forward) y[i] += pixel * weight;
          if (op.role == input_grad) pixel += y[i] * weight;
          if (op.role == weight_grad) weight += pixel * y[i];
        }
      }
    }
    out[0].write(op.role == forward ? y : op.role == input_grad ? x : w);
  }

  void operator()(const ir::MaxPool& op) const {
    const std::vector<Wide> x = in[0].template read<Wide>();
    const std::vector<int64_t> positions = window_positions(op.window, in[0], out[0]);
    const int64_t taps = product(op.window.size), pixels = in[0].count_from(2),
                  windows = out[0].count_from(2);
    std::vector<Wide> best(out[0].count());
    std::vector<int64_t> best_tap(best.size(), -1);
    for (int64_t i = 0; i < std::ssize(best); ++i) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t position = positions[(i % windows * taps) + tap];
        if (position < 0) continue;
        const Wide value = x[(i / windows * pixels) + position];
        if (best_tap[i] < 0 || beats(value, best[i], true))
          std::tie(best[i], best_tap[i]) = std::pair(value, tap);
      }
    }
    out[0].write(best);
    if (op.taps) out[1].write(best_tap);
  }

  void operator()(const ir::Unpool& op) const {
    const std::vector<Sum> values = in[0].template read<Sum>();
    const std::vector<int64_t> chosen = in[1].template read<int64_t>();
    const std::vector<int64_t> positions = window_positions(op.window, out[0], in[0]);
    const int64_t taps = product(op.window.size), pixels = out[0].count_from(2),
                  windows = in[0].count_from(2);
    std::vector<Sum> x(out[0].count());
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      x[(i / windows * pixels) + positions[(i % windows * taps) + chosen[i]]] += values[i];
    }
    out[0].write(x);
  }

  /// For each of the `picked` elements, the element of `whole` that the indices name.
  std::vector<int64_t> indexed(const Array& whole, const Array& picked,
                               const ir::Indexing& how) const {
    const std::vector<int64_t> indices = in[1].template read<int64_t>();
    const int64_t size = whole.size(how.axis), inner = whole.count_from(how.axis + 1);
    const int64_t picks = how.per_element ? picked.size(how.axis) : std::ssize(indices);
    std::vector<int64_t> elements(picked.count());
    for (int64_t i = 0; i < std::ssize(elements); ++i) {
      const int64_t index =
          host::checked_index(indices[how.per_element ? i : i / inner % picks], size, how.user);
      elements[i] = (((i / inner / picks * size) + index) * inner) + (i % inner);
    }
    return elements;
  }

  void operator()(const ir::Gather& op) const {
    const std::vector<int64_t> elements = indexed(in[0], out[0], op.indexing);
    for (int64_t i = 0; i < out[0].count(); ++i)
      std::memcpy(out[0].at(i), in[0].at(elements[i]), out[0].bytes_each());
  }

  void operator()(const ir::Scatter& op) const {
    const std::vector<int64_t> elements = indexed(out[0], in[0], op.indexing);
    if (!op.adds) {
      for (int64_t i = 0; i < in[0].count(); ++i)
        std::memcpy(out[0].at(elements[i]), in[0].at(i), out[0].bytes_each());
      return;
    }
    const std::vector<Sum> values = in[0].template read<Sum>();
    std::vector<Sum> totals = out[0].template read<Sum>();
    for (std::size_t i = 0; i < values.size(); ++i) totals[elements[i]] += values[i];
    out[0].write(totals);
  }

  void operator()(const ir::Iota&) const {
    for (int64_t i = 0; i < out[0].count(); ++i) std::memcpy(out[0].at(i), &i, sizeof i);
  }

  void operator()(const OneOf<ir::Fused, ir::Check, ir::Callback, plan::Exchange, plan::Winograd,
                              plan::Pack, plan::Loop> auto& op) const {
    fail(op.name(), "is expanded, or run by the host, before it reaches the reference");
  }
};

template <class Wide>
void run(const Kernel& kernel, const host::Task& task) {
  Kernels<Wide> kernels{kernel, {}, {}};
  std::byte* const* operand = task.operands;
  for (const plan::View& view : kernel.inputs) kernels.in.push_back({view, *operand++});
  for (const plan::View& view : kernel.outputs) kernels.out.push_back({view, *operand++});
  std::visit(kernels, kernel.op);
}

}  // namespace

host::Runnable prepare_kernel(const Kernel& kernel) {
  const DType dtype = (ir::is<ir::Sort>(kernel.op) ? kernel.inputs : kernel.outputs)[0].dtype;
  const auto run_kernel = is_floating(dtype)    ? run<double>
                          : dtype == DType::u64 ? run<std::uint64_t>
                                                : run<int64_t>;
  return {[=](const host::Task& task) { run_kernel(kernel, task); }};
}

}  // namespace weft::reference
