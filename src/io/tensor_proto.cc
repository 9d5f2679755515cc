#include "io/tensor_proto.h"

#include <weft/ops/create.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <protozero/pbf_writer.hpp>

#include "io/byte_count.h"
#include "io/fields.h"
#include "io/file.h"

namespace weft::io {
namespace {

enum Field : std::uint8_t {
  kDims = 1,
  kDataType = 2,
  kFloats = 4,
  kInt32s = 5,
  kInt64s = 7,
  kName = 8,
  kRaw = 9,
  kDoubles = 10,
  kUint64s = 11,
  kExternal = 13,
  kLocation = 14,
};
enum EntryField : std::uint8_t { kKey = 1, kValue = 2 };

/// In the order of DType.
constexpr std::array<std::int64_t, 13> kCodes{9, 2, 4, 12, 13, 3, 5, 6, 7, 10, 16, 1, 11};

/// Narrow integers, and the bits of 16-bit floats, are each listed as a whole integer.
std::vector<std::byte> low_bytes(const std::vector<std::int64_t>& integers, std::size_t width) {
  std::vector<std::byte> bytes(integers.size() * width);
  for (std::size_t i = 0; i < integers.size(); ++i)
    std::memcpy(&bytes[i * width], &integers[i], width);
  return bytes;
}

}  // namespace

std::optional<DType> dtype_from_onnx(std::int64_t code) {
  // NOLINTNEXTLINE(readability-qualified-auto): only in some libraries is it a pointer.
  const auto found = std::ranges::find(kCodes, code);
  if (found == kCodes.end()) return std::nullopt;
  return static_cast<DType>(found - kCodes.begin());
}

std::int64_t onnx_code_of(DType dtype) { return kCodes.at(static_cast<std::size_t>(dtype)); }

std::string onnx_type_name(std::int64_t code) {
  constexpr std::array kNames{
      "undefined",      "float",    "uint8",        "int8",           "uint16",
      "int16",          "int32",    "int64",        "string",         "bool",
      "float16",        "double",   "uint32",       "uint64",         "complex64",
      "complex128",     "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
      "float8e5m2fnuz", "uint4",    "int4",         "float4e2m1",     "float8e8m0",
      "uint2",          "int2"};
  return code >= 0 && code < std::ssize(kNames) ? kNames.at(code) : fmt::format("number {}", code);
}

void add_entry(std::map<std::string, std::string>& entries, std::string_view message) {
  std::string key, value;
  for (Fields field(message); field.next();) {
    if (field.is(kKey)) key = field.bytes();
    if (field.is(kValue)) value = field.bytes();
  }
  entries[key] = value;
}

TensorProto::TensorProto(std::string_view message) {
  for (Fields field(message); field.next();) {
    if (field.is(kDims)) field.append_to(sizes);
    if (field.is(kDataType)) code = field.integer();
    if (field.is(kName)) name = field.bytes();
    if (field.is(kRaw)) raw_ = field.bytes();
    if (field.is(kFloats)) field.append_to(floats_);
    if (field.is(kDoubles)) field.append_to(doubles_);
    if (field.is(kInt32s) || field.is(kInt64s) || field.is(kUint64s)) field.append_to(integers_);
    if (field.is(kExternal)) add_entry(external, field.bytes());
    if (field.is(kLocation)) is_external = field.integer() != 0;
  }
}

TensorType TensorProto::type(std::string_view where) const {
  const std::optional<DType> dtype = dtype_from_onnx(code);
  if (!dtype) fail(where, "unsupported dtype {}", onnx_type_name(code));
  return {*dtype, sizes};
}

Tensor TensorProto::value(std::string_view where) const {
  const TensorType stated = type(where);
  if (is_external) fail(where, "its elements are in another file");
  const std::vector<std::byte> narrowed = low_bytes(integers_, size_of(stated.dtype));
  const Bytes bytes = raw_                         ? bytes_of(*raw_)
                      : stated.dtype == DType::f32 ? std::as_bytes(std::span(floats_))
                      : stated.dtype == DType::f64 ? std::as_bytes(std::span(doubles_))
                                                   : Bytes(narrowed);
  expect_bytes(where, stated, bytes.size());
  return from_bytes(bytes, stated.shape, stated.dtype);
}

std::string format_tensor_proto(const std::string& name, const Tensor& value,
                                const std::map<std::string, std::string>& external) {
  std::string message;
  protozero::pbf_writer writer(message);
  for (const std::int64_t size : value.shape().sizes()) writer.add_int64(kDims, size);
  writer.add_int64(kDataType, onnx_code_of(value.dtype()));
  writer.add_string(kName, name);
  if (external.empty()) {
    const std::string_view raw = as_text(value.bytes());
    writer.add_bytes(kRaw, raw.data(), raw.size());
    return message;
  }
  for (const auto& [key, setting] : external) {
    protozero::pbf_writer entry(writer, kExternal);
    entry.add_string(kKey, key);
    entry.add_string(kValue, setting);
  }
  writer.add_int64(kLocation, 1);
  return message;
}

}  // namespace weft::io
