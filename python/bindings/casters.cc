#include "casters.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "arrays.h"

namespace weft::python {
namespace {

// In the order of each enumeration.
constexpr std::array kReductions{"mean", "sum", "none"};
constexpr std::array kPadModes{"constant", "reflect", "edge"};
constexpr std::array kInterpolations{"nearest", "nearest_exact", "linear", "cubic"};
constexpr std::array kFans{"fan_in", "fan_out"};
constexpr std::array kPrecisions{"f32", "bf16", "f16"};

template <class Enum>
std::optional<Enum> choice_from(nb::handle object, std::span<const char* const> names) {
  if (!nb::isinstance<nb::str>(object)) return std::nullopt;
  const auto found = std::ranges::find(names, nb::cast<std::string>(object));
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

template <class T>
std::optional<T> try_cast(nb::handle object) {
  if (T value; nb::try_cast(object, value)) return value;
  return std::nullopt;
}

/// Not a tensor, which would be read here, with the GIL, and has no value while it is traced.
std::optional<std::int64_t> integer_from(nb::handle object) {
  if (PyIndex_Check(object.ptr()) == 0 || nb::isinstance<nb::bool_>(object) ||
      is_weft_array(object))
    return std::nullopt;
  return try_cast<std::int64_t>(object);
}

/// One item, or a sequence of them.
template <class T>
std::optional<std::vector<T>> one_or_more(nb::handle object,
                                          std::optional<T> (*convert)(nb::handle)) {
  if (const std::optional<T> only = convert(object)) return std::vector{*only};
  if (!nb::isinstance<nb::sequence>(object) || nb::isinstance<nb::str>(object)) return std::nullopt;
  std::vector<T> items;
  for (const nb::handle each : object) {
    const std::optional<T> item = convert(each);
    if (!item) return std::nullopt;
    items.push_back(*item);
  }
  return items;
}

template <class T>
T* instance_of(nb::handle object) {
  return nb::isinstance<T>(object) && nb::inst_ready(object) ? nb::inst_ptr<T>(object) : nullptr;
}

}  // namespace

template <>
std::optional<Tensor> from_python(nb::handle object) {
  if (auto* result = instance_of<Result>(object)) return result->for_use();
  if (const auto* tensor = instance_of<Tensor>(object)) return *tensor;
  if (const auto* variable = instance_of<Variable>(object)) return variable->value();
  if (is_foreign_array(object)) return copy_of_array(object);
  return std::nullopt;
}

template <>
std::optional<Inspected> from_python(nb::handle object) {
  if (const auto* tensor = instance_of<Tensor>(object)) return Inspected{*tensor};
  const std::optional<Tensor> other = from_python<Tensor>(object);
  return other ? std::optional(Inspected{*other}) : std::nullopt;
}

Tensor tensor_from(nb::handle object) {
  if (std::optional<Tensor> tensor = from_python<Tensor>(object)) return *std::move(tensor);
  throw nb::type_error(("expected a tensor or an array, not " + type_name_of(object)).c_str());
}

template <>
std::optional<Scalar> from_python(nb::handle object) {
  if (nb::isinstance<nb::bool_>(object)) return nb::cast<bool>(object);
  if (nb::isinstance<nb::float_>(object)) return nb::cast<double>(object);
  if (nb::isinstance<nb::int_>(object)) {
    if (const auto number = try_cast<std::int64_t>(object)) return *number;
    return try_cast<std::uint64_t>(object);
  }
  const bool is_numpy_scalar = !is_array(object) && nb::hasattr(object, "item");
  if (!is_numpy_scalar) return std::nullopt;
  const nb::object plain = object.attr("item")();
  return plain.type().is(object.type()) ? std::nullopt : from_python<Scalar>(plain);
}

template <>
std::optional<Operand> from_python(nb::handle object) {
  if (nb::isinstance<Tensor>(object)) return from_python<Tensor>(object);
  Operand operand{Tensor()};
  operand.number = from_python<Scalar>(object);
  if (operand.number) return operand;
  return from_python<Tensor>(object);
}

template <>
std::optional<Dim> from_python(nb::handle object) {
  if (const auto* named = instance_of<NamedSize>(object)) return named->size;
  if (nb::isinstance<nb::str>(object)) return Dim(nb::cast<const char*>(object));
  return integer_from(object);
}

template <>
std::optional<Shape> from_python(nb::handle object) {
  return one_or_more(object, from_python<Dim>);
}

template <>
std::optional<Axis> from_python(nb::handle object) {
  return integer_from(object);
}

template <>
std::optional<Axes> from_python(nb::handle object) {
  if (object.is_none()) return Axes();
  return one_or_more(object, integer_from);
}

template <>
std::optional<PerAxis> from_python(nb::handle object) {
  return one_or_more(object, integer_from);
}

template <>
std::optional<Reduction> from_python(nb::handle object) {
  return choice_from<Reduction>(object, kReductions);
}

template <>
std::optional<PadMode> from_python(nb::handle object) {
  return choice_from<PadMode>(object, kPadModes);
}

template <>
std::optional<Interpolation> from_python(nb::handle object) {
  return choice_from<Interpolation>(object, kInterpolations);
}

template <>
std::optional<nn::init::Fan> from_python(nb::handle object) {
  return choice_from<nn::init::Fan>(object, kFans);
}

/// The dtype of the same name serves too.
template <>
std::optional<Precision> from_python(nb::handle object) {
  const std::optional<DType> dtype = try_cast<DType>(object);
  return choice_from<Precision>(dtype ? nb::cast(to_string(*dtype)) : nb::borrow(object),
                                kPrecisions);
}

template <>
std::optional<optim::Schedule> from_python(nb::handle object) {
  if (object.is_none()) return optim::Schedule();
  if (!nb::isinstance<nb::callable>(object)) return std::nullopt;
  return [schedule = Kept(object)](Tensor updates) {
    const WithGil held;
    return tensor_from((*schedule)(std::move(updates)));
  };
}

template <>
std::optional<Path> from_python(nb::handle object) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(object.ptr(), &encoded) == 0) throw nb::python_error();
  return Path{nb::steal<nb::bytes>(encoded).c_str()};
}

nb::object to_python(const Scalar& number) {
  const void* const value = number.data();
  if (number.dtype() == DType::f64) return nb::float_(*static_cast<const double*>(value));
  if (number.dtype() == DType::i64) return nb::int_(*static_cast<const std::int64_t*>(value));
  const std::uint64_t natural = *static_cast<const std::uint64_t*>(value);
  return number.dtype() == DType::boolean ? nb::cast(natural != 0) : nb::cast(natural);
}

nb::object to_python(const Operand& operand) {
  return operand.number ? to_python(*operand.number) : nb::cast(Tensor(operand.tensor));
}

nb::object to_python(const Dim& size) {
  return size.is_named() ? nb::cast(NamedSize{size}) : nb::cast(size.value());
}

nb::object to_python(const Shape& shape) { return nb::tuple(nb::cast(shape.dims())); }

nb::object to_python(const PerAxis& numbers) {
  if (numbers.values.size() == 1) return nb::cast(numbers.values[0]);
  return nb::tuple(nb::cast(numbers.values));
}

nb::object to_python(Reduction reduction) {
  return nb::str(kReductions.at(static_cast<int>(reduction)));
}

nb::object to_python(PadMode mode) { return nb::str(kPadModes.at(static_cast<int>(mode))); }

nb::object to_python(Interpolation mode) {
  return nb::str(kInterpolations.at(static_cast<int>(mode)));
}

nb::object to_python(nn::init::Fan fan) { return nb::str(kFans.at(static_cast<int>(fan))); }

nb::object to_python(Precision precision) {
  return nb::str(kPrecisions.at(static_cast<int>(precision)));
}

nb::object to_python(const optim::Schedule& schedule) {
  return nb::cpp_function([schedule](const Tensor& updates) { return schedule(updates); });
}

}  // namespace weft::python
