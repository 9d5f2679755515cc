// Reading, comparing and printing tensors.

#include <weft/ops.h>

#include <limits>
#include <ostream>

#include "backends/cpu/backend.h"
#include "core/borrowed.h"
#include "core/error.h"
#include "runtime/devices.h"

namespace weft {
namespace {

const std::byte* elements_of(const Tensor& x) {
  if (!ir::Node::of(x).evaluated()) eval(x);
  return ir::buffer_of(x)->read_on_host();
}

bool all_true(const Tensor& flags) { return all(flags).item<bool>(); }

/// Copies elements between two layouts of one type.
void copy_elements(const TensorType& type, const MemoryView& view, std::byte* dense,
                   bool into_view) {
  const Layout layout = layout_of(view);
  if (layout.numel() == 0) return;
  std::byte *const from = into_view ? dense : view.data(), *const to =
                                                               into_view ? view.data() : dense;
  if (layout.is_row_major()) return void(std::memcpy(to, from, ir::bytes_in(type)));
  plan::Interface interface;
  (into_view ? interface.output_layouts : interface.input_layouts)[0] = layout;
  const Tensor x = ir::input_like(type);
  runtime::prepare_on(cpu::backend(), {{x}, {x}}, interface)
      ->run(std::array<External, 2>{from, to});
}

class Printer {
 public:
  Printer(std::ostream& out, const Tensor& x)
      : out_(out),
        elements_(elements_of(x)),
        dtype_(x.dtype()),
        layout_(Layout::row_major(x.shape().sizes())) {}

  void print(int axis, std::int64_t position) const {
    if (axis == layout_.rank()) {
      out_ << element_to_string(elements_ + (position * size_of(dtype_)), dtype_);
      return;
    }
    const std::int64_t size = layout_.shape[axis];
    const std::string separator =
        axis + 1 == layout_.rank() ? ", " : ",\n" + std::string(axis + 1, ' ');
    out_ << '[';
    for (std::int64_t i = 0; i < size; ++i) {
      if (i > 0) out_ << separator;
      if (i == kEdge && size > 2 * kEdge && layout_.numel() > kMostInFull) {
        out_ << "..." << separator;
        i = size - kEdge;
      }
      print(axis + 1, position + (i * layout_.strides[axis]));
    }
    out_ << ']';
  }

 private:
  static constexpr std::int64_t kMostInFull = 1000, kEdge = 3;

  std::ostream& out_;
  const std::byte* elements_;
  DType dtype_;
  Layout layout_;
};

}  // namespace

std::size_t Tensor::length_as(DType dtype) const {
  return addressable(static_cast<std::uint64_t>(numel()) * size_of(dtype)) / size_of(dtype);
}

void Tensor::read(void* into, DType as, std::int64_t count) const {
  if (shape().numel() != count) fail("item", "needs one element, but the tensor is {}", type());
  convert_elements(elements_of(*this), dtype(), into, as, count);
}

const void* Tensor::data(DType expected) const {
  if (dtype() != expected)
    fail("span", "the tensor is {}, not {}; cast it first", type(), expected);
  return elements_of(*this);
}

std::span<const std::byte> Tensor::bytes() const& {
  return {elements_of(*this), ir::bytes_in(type())};
}

void Tensor::copy_to(const MemoryView& view) const {
  const Blame op("copy_to");
  check_writable("copy_to", {&view, 1});
  if (type_of(view) != type())
    op.fail("the tensor is {}, but the memory is {}", type(), type_of(view));
  copy_elements(type(), view, const_cast<std::byte*>(elements_of(*this)), true);
}

Tensor tensor(const MemoryView& view) {
  const TensorType type = type_of(view);
  const Buffer elements = allocate_buffer(ir::bytes_in(type));
  copy_elements(type, view, elements->write_on_host(), false);
  return ir::data_tensor(type, elements);
}

bool equal(const Tensor& a, const Tensor& b) { return a.shape() == b.shape() && all_true(a == b); }

bool allclose(const Tensor& a, const Tensor& b, const CloseOptions& options) {
  const Blame op("allclose");
  const Tensor x = cast(a, DType::f64), y = cast(b, DType::f64);
  const Tensor gap = abs(x - y);
  Tensor close = where(gap < std::numeric_limits<double>::infinity(),
                       gap <= options.atol + options.rtol * abs(y), x == y);
  if (options.equal_nan) close = where(x != x, y != y, close);
  return all_true(close);
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  if (tensor.shape().numel() == 0) return out << "[]";
  Printer(out, tensor).print(0, 0);
  return out;
}

}  // namespace weft
