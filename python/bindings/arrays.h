#pragma once

// Other libraries' arrays, through DLPack.

#include <nanobind/ndarray.h>
#include <weft/tensor.h>

#include <optional>
#include <string>

#include "interpreter.h"

namespace weft::python {

std::string type_name_of(nb::handle object);

/// Whether it speaks DLPack, as tensors and variables do too.
bool is_array(nb::handle object);
bool is_foreign_array(nb::handle object);
/// A copy, since a tensor is lazy and the array may change.
Tensor copy_of_array(nb::handle array);

/// An array's own memory, for a call that finishes with it before it returns.
class Loan {
 public:
  /// None if only a copy can serve.
  static std::optional<Loan> to_read(nb::handle array);
  static Loan to_write(nb::handle array);

  const MemoryView& view() const { return view_; }
  /// The same memory if it is row-major, else a copy. Nothing may keep it beyond the loan.
  Tensor tensor() const;

 private:
  Loan(nb::ndarray<nb::ro> array, const MemoryView& view) : array_(std::move(array)), view_(view) {}

  nb::ndarray<nb::ro> array_;
  MemoryView view_;
};

/// The same values in memory that nothing else refers to.
Tensor separate_copy(const Tensor& x);

/// A NumPy array of the memory of a tensor that has been read. Only memory that nothing else reads
/// may be writable.
enum class Access : bool { read_only, writable };
nb::object to_numpy(const Tensor& x, Access access);
/// The same, for any library that speaks DLPack.
nb::object to_dlpack_source(const Tensor& x, Access access);

}  // namespace weft::python
