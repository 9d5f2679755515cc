#pragma once

// How the library's small types look from Python.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <weft/weft.h>

#include <optional>

#include "kept.h"
#include "numpy_arrays.h"

namespace weft::python {

/// A size that is named, as while tracing for `save_onnx`. Other sizes are ints.
struct NamedSize {
  Dim size;
};

/// A tensor for a function that only looks at it, and makes nothing that shares its memory.
struct Inspected : Tensor {};

/// A str or an os.PathLike.
struct Path {
  std::string text;
  operator const std::string&() const { return text; }
};

/// Each gives nothing if the object is of another kind. A tensor may be a variable or an array.
template <class T>
std::optional<T> from_python(nb::handle object);

nb::object to_python(const Scalar& number);
nb::object to_python(const Operand& operand);
nb::object to_python(const Dim& size);
nb::object to_python(const Shape& shape);
nb::object to_python(const PerAxis& numbers);
nb::object to_python(Reduction reduction);
nb::object to_python(PadMode mode);
nb::object to_python(Interpolation mode);
nb::object to_python(nn::init::Fan fan);
nb::object to_python(Precision precision);
nb::object to_python(const optim::Schedule& schedule);

/// Like `from_python`, but with an error that says what was given.
Tensor tensor_from(nb::handle object);

/// For types that have no default value. Failing makes nanobind list the function's signatures.
template <class T>
struct Conversion {
  using Value = T;
  template <class U>
  using Cast = nb::detail::movable_cast_t<U>;
  template <class U>
  static constexpr bool can_cast() {
    return true;
  }

  bool from_python(nb::handle object, std::uint32_t /*flags*/,
                   nb::detail::cleanup_list* /*cleanup*/) noexcept try {
    value = python::from_python<T>(object);
    return value.has_value();
  } catch (const std::exception&) {
    return false;
  }

  static nb::handle from_cpp(const T& given, nb::rv_policy /*policy*/,
                             nb::detail::cleanup_list* /*cleanup*/) noexcept {
    return to_python(given).release();
  }

  explicit operator T&() { return *value; }
  explicit operator T&&() { return *std::move(value); }

  std::optional<T> value;
};

}  // namespace weft::python

// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): nanobind finds these by name.
namespace nanobind::detail {

/// nanobind would also take an int or a bool, so that `zeros(2, 3)` had a dtype, and the mode
/// `True` meant `eval`.
template <class Enum>
struct MembersOnly {
  NB_TYPE_CASTER(Enum, const_name<Enum>())

  bool from_python(handle object, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    if (!object.type().is(type)) return false;
    value = static_cast<Enum>(nanobind::cast<int>(object.attr("_value_")));
    return true;
  }

  static handle from_cpp(Enum member, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return type(static_cast<int>(member)).release();
  }

  /// Set where the enumeration is bound.
  static inline handle type;
};

template <>
struct type_caster<weft::DType> : MembersOnly<weft::DType> {
  static constexpr auto Name = io_name("weft.typing.DTypeLike", "weft._core.tensors.DType");

  bool from_python(handle object, std::uint32_t flags, cleanup_list* cleanup) noexcept {
    if (MembersOnly::from_python(object, flags, cleanup)) return true;
    const std::optional<weft::DType> numpys = weft::python::dtype_of_numpy(object);
    if (numpys) value = *numpys;
    return numpys.has_value();
  }
};
template <>
struct type_caster<weft::nn::Mode> : MembersOnly<weft::nn::Mode> {};

}  // namespace nanobind::detail

#define WEFT_CONVERSION(Type, taken, given)                                     \
  template <>                                                                   \
  std::optional<Type> weft::python::from_python(nanobind::handle);              \
  template <>                                                                   \
  struct nanobind::detail::type_caster<Type> : weft::python::Conversion<Type> { \
    static constexpr auto Name = io_name(taken, given);                         \
  }

WEFT_CONVERSION(weft::Scalar, "float", "float");
WEFT_CONVERSION(weft::Operand, "weft.typing.Operand", "weft.typing.Operand");
WEFT_CONVERSION(weft::Dim, "int", "int");
WEFT_CONVERSION(weft::Shape, "weft.typing.ShapeLike", "tuple[int, ...]");
WEFT_CONVERSION(weft::Axis, "int", "int");
WEFT_CONVERSION(weft::Axes, "weft.typing.Ints", "weft.typing.Ints");
WEFT_CONVERSION(weft::PerAxis, "weft.typing.Ints", "weft.typing.Ints");
WEFT_CONVERSION(weft::Reduction, "weft.typing.Reduction", "str");
WEFT_CONVERSION(weft::PadMode, "weft.typing.PadMode", "str");
WEFT_CONVERSION(weft::Interpolation, "weft.typing.Interpolation", "str");
WEFT_CONVERSION(weft::nn::init::Fan, "weft.typing.Fan", "str");
WEFT_CONVERSION(weft::Precision, "weft.typing.Precision", "str");
WEFT_CONVERSION(weft::optim::Schedule, "weft.typing.Schedule", "weft.typing.Schedule");
WEFT_CONVERSION(weft::python::Inspected, "weft.typing.TensorLike", "weft._core.tensors.Tensor");
WEFT_CONVERSION(weft::python::Path, "weft.typing.Path", "str");
#undef WEFT_CONVERSION

template <>
std::optional<weft::Tensor> weft::python::from_python(nanobind::handle);

/// A bound class that also takes variables and arrays, and None for an optional operand.
template <>
struct nanobind::detail::type_caster<weft::Tensor> : type_caster_base<weft::Tensor> {
  static constexpr auto Name = io_name("weft.typing.TensorLike", "weft._core.tensors.Tensor");

  bool from_python(handle object, std::uint32_t flags, cleanup_list* cleanup) noexcept {
    if (object.is_none()) {
      converted.value.emplace();
      return (flags & cast_flags::accepts_none) != 0;
    }
    return converted.from_python(object, flags, cleanup);
  }

  template <class U>
  static constexpr bool can_cast() {
    return true;
  }
  operator weft::Tensor&() { return *converted.value; }
  operator weft::Tensor&&() { return *std::move(converted.value); }

  weft::python::Conversion<weft::Tensor> converted;
};

// NOLINTEND(bugprone-derived-method-shadowing-base-method)

/// A vector claims to copy whatever it holds, variables too.
template <weft::detail::HasFields Module>
  requires(weft::detail::holds_variables<Module>())
struct nanobind::detail::is_copy_constructible<Module> : std::false_type {};
