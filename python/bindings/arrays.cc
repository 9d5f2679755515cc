#include "arrays.h"

#include <weft/ops/create.h>

#include <cstdint>
#include <span>
#include <vector>

#include "casters.h"

namespace weft::python {
namespace {

using Array = nb::ndarray<nb::ro>;

nb::dlpack::dtype dlpack_dtype(DType dtype) {
  using enum nb::dlpack::dtype_code;
  const auto code = dtype == DType::boolean ? Bool
                    : dtype == DType::bf16  ? Bfloat
                    : is_floating(dtype)    ? Float
                    : dtype < DType::i8     ? UInt
                                            : Int;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

[[noreturn]] void refuse_array(nb::handle array, const char* problem) {
  const nb::str dtype(nb::getattr(array, "dtype", nb::str("unknown elements")));
  throw nb::type_error(
      ("this " + type_name_of(array) + " of " + dtype.c_str() + ' ' + problem).c_str());
}

DType weft_dtype(nb::handle source, const Array& array) {
  if (array.device_type() != nb::device::cpu::value)
    refuse_array(source, "is not in the CPU's memory; move it there first");
  for (int i = static_cast<int>(DType::f64); i >= 0; --i) {
    if (dlpack_dtype(static_cast<DType>(i)) == array.dtype()) return static_cast<DType>(i);
  }
  refuse_array(source, "has a dtype that weft lacks");
}

/// Whether a MemoryView can describe it, and kernels can load its elements.
bool can_be_viewed(const Array& array) {
  return array.ndim() <= MemoryView::kMaxRank &&
         reinterpret_cast<std::uintptr_t>(array.data()) % array.itemsize() == 0;
}

std::span<const std::int64_t> sizes_of(const Array& array) {
  return {array.shape_ptr(), array.ndim()};
}

std::span<const std::int64_t> strides_of(const Array& array) {
  return {array.stride_ptr(), array.ndim()};
}

/// NumPy can put right what DLPack cannot say, such as swapped bytes and fields of records.
nb::object tidied(nb::handle source) {
  const nb::module_ numpy = nb::module_::import_("numpy");
  if (!nb::isinstance(source, numpy.attr("ndarray"))) return nb::borrow(source);
  return source.attr("astype")(source.attr("dtype").attr("newbyteorder")("="), "C");
}

template <class... Options>
nb::object exported(const Tensor& x) {
  std::vector<std::size_t> sizes;
  for (const Dim& size : x.shape()) sizes.push_back(size.value());
  return nb::cast(nb::ndarray<nb::array_api, Options...>(
      const_cast<std::byte*>(x.bytes().data()), sizes.size(), sizes.data(), nb::cast(Tensor(x)),
      nullptr, dlpack_dtype(x.dtype())));
}

}  // namespace

std::string type_name_of(nb::handle object) { return nb::inst_name(object).c_str(); }

bool is_array(nb::handle object) {
  static const nb::handle method = PyUnicode_InternFromString("__dlpack__");
  return nb::hasattr(object.type(), method);
}

bool is_weft_array(nb::handle object) {
  return nb::isinstance<Tensor>(object) || nb::isinstance<Variable>(object);
}

bool is_foreign_array(nb::handle object) { return !is_weft_array(object) && is_array(object); }

Tensor copy_of_array(nb::handle array) {
  nb::ndarray<nb::ro, nb::c_contig> dense;
  if (!nb::try_cast(array, dense) && !nb::try_cast(tidied(array), dense))
    refuse_array(array, "cannot be read as numbers");
  const Array elements(dense);
  const DType dtype = weft_dtype(array, elements);
  const std::span sizes = sizes_of(elements);
  const WithoutGil released;
  return from_bytes({static_cast<const std::byte*>(elements.data()), elements.nbytes()},
                    std::vector<Dim>(sizes.begin(), sizes.end()), dtype);
}

std::optional<Loan> Loan::to_read(nb::handle array) {
  std::optional<Loan> loan;
  if (const std::optional<MemoryView> view = view_of_numpy(array)) {
    loan = Loan(array, *view);
  } else if (Array lent; is_foreign_array(array) && nb::try_cast(array, lent, false)) {
    const DType dtype = weft_dtype(array, lent);
    if (can_be_viewed(lent))
      loan = Loan(lent, {lent.data(), dtype, sizes_of(lent), strides_of(lent)});
  }
  // A copy makes each bool 0 or 1, as kernels expect.
  if (loan && loan->view_.dtype() == DType::boolean) loan.reset();
  return loan;
}

Loan Loan::to_write(nb::handle array) {
  nb::ndarray<> writable;
  if (!is_foreign_array(array) || !nb::try_cast(array, writable, false))
    refuse_array(array, "is not a writable array");
  const Array lent(writable);
  const DType dtype = weft_dtype(array, lent);
  if (!can_be_viewed(lent)) refuse_array(array, "is not aligned, or has more than 8 axes");
  return {lent, {writable.data(), dtype, sizes_of(lent), strides_of(lent)}};
}

Tensor separate_copy(const Tensor& x) { return from_bytes(x.bytes(), x.shape(), x.dtype()); }

bool Result::lend() { return is_lent_ = !is_used_; }

Tensor Result::for_use() {
  is_used_ = !is_lent_;
  if (is_used_) return *this;
  const Tensor copy = separate_copy(*this);
  return copy.device() == device() ? copy : copy.to(device());
}

nb::object as_result(const Tensor& x) { return nb::cast(Result(x)); }

nb::object as_tensor(const Tensor& x) { return nb::cast(Tensor(x)); }

nb::object to_dlpack_source(const Tensor& x, Access access) {
  return access == Access::writable ? exported<>(x) : exported<nb::ro>(x);
}

}  // namespace weft::python
