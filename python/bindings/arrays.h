#pragma once

// Other libraries' arrays, through DLPack.

#include <nanobind/ndarray.h>
#include <weft/tensor.h>

#include <optional>
#include <string>

#include "numpy_arrays.h"

namespace weft::python {

std::string type_name_of(nb::handle object);

/// Whether it speaks DLPack, as tensors and variables do too.
bool is_array(nb::handle object);
bool is_weft_array(nb::handle object);
bool is_foreign_array(nb::handle object);
/// A copy, since a tensor is lazy and the array may change.
Tensor copy_of_array(nb::handle array);

/// An array's own memory, for a call that finishes with it before it returns.
class Loan {
 public:
  /// None if it is no foreign array, or if only a copy can serve.
  static std::optional<Loan> to_read(nb::handle array);
  static Loan to_write(nb::handle array);

  const MemoryView& view() const { return view_; }

 private:
  Loan(nb::ndarray<nb::ro> array, const MemoryView& view) : array_(std::move(array)), view_(view) {}
  Loan(nb::handle numpy_array, const MemoryView& view)
      : numpy_array_(nb::borrow(numpy_array)), view_(view) {}

  /// One of these keeps the memory alive.
  nb::ndarray<nb::ro> array_;
  nb::object numpy_array_;
  MemoryView view_;
};

/// The same values in memory that nothing else refers to.
Tensor separate_copy(const Tensor& x);

/// What a plan has returned. Until weft makes something from it, no other value shares its memory,
/// so it can lend that to a library that may write there.
class Result : public Tensor {
 public:
  explicit Result(const Tensor& x) : Tensor(x) {}

  /// False if it is too late.
  bool lend();
  /// A copy once it has been lent, as of any array that may change.
  Tensor for_use();

 private:
  bool is_used_ = false, is_lent_ = false;
};

nb::object as_result(const Tensor& x);
nb::object as_tensor(const Tensor& x);

/// Like `to_numpy`, for any library that speaks DLPack.
nb::object to_dlpack_source(const Tensor& x, Access access);

}  // namespace weft::python
