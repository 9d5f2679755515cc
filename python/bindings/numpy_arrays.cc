#include "numpy_arrays.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>

namespace weft::python {
namespace {

/// In the order of DType.
constexpr std::array kTypeNumbers{NPY_BOOL,   NPY_UINT8, NPY_UINT16, NPY_UINT32, NPY_UINT64,
                                  NPY_INT8,   NPY_INT16, NPY_INT32,  NPY_INT64,  NPY_HALF,
                                  NPY_NOTYPE, NPY_FLOAT, NPY_DOUBLE};

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

}  // namespace

std::optional<MemoryView> view_of_numpy(nb::handle object) {
  import_numpy();
  if (!PyArray_CheckExact(object.ptr())) return std::nullopt;
  auto* const array = reinterpret_cast<PyArrayObject*>(object.ptr());
  const auto type = std::ranges::find(kTypeNumbers, PyArray_TYPE(array));
  const std::size_t rank = PyArray_NDIM(array);
  if (type == kTypeNumbers.end() || rank > MemoryView::kMaxRank || !PyArray_ISCARRAY_RO(array))
    return std::nullopt;
  MemoryView::Numbers sizes;
  std::copy_n(PyArray_DIMS(array), sizes.count = rank, sizes.values.begin());
  return MemoryView(static_cast<const void*>(PyArray_DATA(array)),
                    static_cast<DType>(type - kTypeNumbers.begin()), sizes);
}

std::optional<DType> dtype_of_numpy(nb::handle object) noexcept try {
  import_numpy();
  const bool is_scalar_type =
      object.is_type() && nb::issubclass(object, nb::handle(&PyGenericArrType_Type));
  if (!is_scalar_type && !PyArray_DescrCheck(object.ptr())) return std::nullopt;
  const int given = nb::cast<int>(nb::handle(&PyArrayDescr_Type)(object).attr("num"));
  // Two numbers can name one type, as those of long and long long do.
  const auto type = std::ranges::find_if(kTypeNumbers, [&](int number) {
    return number != NPY_NOTYPE && PyArray_EquivTypenums(number, given) != 0;
  });
  if (type == kTypeNumbers.end()) return std::nullopt;
  return static_cast<DType>(type - kTypeNumbers.begin());
} catch (const std::exception&) {
  return std::nullopt;
}

nb::object to_numpy(const Tensor& x, Access access) {
  const TensorType& type = x.type();
  if (type.dtype == DType::bf16)
    throw nb::type_error("NumPy has no bf16; convert with weft.cast(x, weft.f32) first");
  import_numpy();
  std::array<npy_intp, NPY_MAXDIMS> sizes;
  std::ranges::transform(type.shape, sizes.begin(), &Dim::value);
  nb::object array = nb::steal(PyArray_New(
      &PyArray_Type, type.shape.rank(), sizes.data(), kTypeNumbers[static_cast<int>(type.dtype)],
      nullptr, const_cast<std::byte*>(x.bytes().data()), 0,
      access == Access::writable ? NPY_ARRAY_CARRAY : NPY_ARRAY_CARRAY_RO, nullptr));
  if (!array) throw nb::python_error();
  nb::capsule owner(new Tensor(x), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  if (PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()), owner.release().ptr()) <
      0)
    throw nb::python_error();
  return array;
}

}  // namespace weft::python
