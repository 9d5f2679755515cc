// A .npy file is a magic string, a version, a length, a Python dict as text, and the elements.

#include <weft/ops/create.h>
#include <weft/ops/views.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <numeric>

#include "core/error.h"
#include "io/byte_count.h"
#include "io/formats.h"

namespace weft::io {
namespace {

constexpr std::pair<DType, std::string_view> kCodes[] = {
    {DType::boolean, "b1"}, {DType::u8, "u1"},  {DType::u16, "u2"}, {DType::u32, "u4"},
    {DType::u64, "u8"},     {DType::i8, "i1"},  {DType::i16, "i2"}, {DType::i32, "i4"},
    {DType::i64, "i8"},     {DType::f16, "f2"}, {DType::f32, "f4"}, {DType::f64, "f8"}};

/// The dict's text from the start of a key's value on.
std::string_view value_of(std::string_view where, std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  const std::size_t start = header.find_first_not_of(": ", colon);
  if (start == std::string_view::npos) fail(where, "its header has no {}", key);
  return header.substr(start);
}

DType parse_dtype(std::string_view where, std::string_view description) {
  if (description.starts_with('['))
    fail(where, "unsupported dtype: it holds records with named fields");
  const std::string_view quoted = description.substr(0, description.find(description[0], 1) + 1);
  for (const auto& [dtype, code] : kCodes) {
    if (quoted.size() == code.size() + 3 && quoted.substr(2).starts_with(code)) return dtype;
  }
  if (quoted == "'|O'") fail(where, "it holds pickled Python objects, not numbers");
  fail(where, "unsupported dtype {:.40}", quoted.empty() ? description : quoted);
}

std::vector<std::int64_t> parse_sizes(std::string_view where, std::string_view tuple) {
  std::vector<std::int64_t> sizes;
  // Python 2 wrote an L after each.
  for (std::size_t at = 0; (at = tuple.find_first_not_of("(, L", at)) != std::string_view::npos;) {
    if (tuple[at] == ')') return sizes;
    const auto [end, error] =
        std::from_chars(tuple.data() + at, tuple.data() + tuple.size(), sizes.emplace_back());
    if (error != std::errc()) break;
    at = end - tuple.data();
  }
  fail(where, "{:.40} is not a shape", tuple);
}

/// Takes the header off the front of the file.
std::string_view take_header(std::string_view where, std::span<std::byte>& file) {
  const auto take = [&](std::size_t count) {
    if (count > file.size()) fail(where, "cut off in its header");
    return std::exchange(file, file.subspan(count)).first(count);
  };
  if (as_text(take(kNpyMagic.size())) != kNpyMagic) fail(where, "not a .npy file");
  const int version = std::to_integer<int>(take(2)[0]);
  if (version < 1 || version > 3) fail(where, "version {} of the .npy format is unknown", version);
  std::uint32_t length = 0;
  const Bytes length_bytes = take(version == 1 ? 2 : 4);
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  return as_text(take(length));
}

TensorType type_in(std::string_view where, std::string_view header) {
  return {parse_dtype(where, value_of(where, header, "descr")),
          parse_sizes(where, value_of(where, header, "shape"))};
}

}  // namespace

void check_npy_size(std::string_view where, std::span<std::byte> start, std::uint64_t file_bytes) {
  const std::uint64_t unread = file_bytes - start.size();
  const TensorType type = type_in(where, take_header(where, start));
  expect_bytes(where, type, start.size() + unread);
}

Tensor parse_npy(const std::string& where, std::span<std::byte> file) {
  const std::string_view header = take_header(where, file);
  const TensorType type = type_in(where, header);
  expect_bytes(where, type, file.size());
  if (value_of(where, header, "descr")[1] == '>') swap_byte_order(file, size_of(type.dtype));
  if (!value_of(where, header, "fortran_order").starts_with("True"))
    return from_bytes(file, type.shape, type.dtype);

  const std::vector<Dim> reversed(type.shape.dims().rbegin(), type.shape.dims().rend());
  std::vector<int> order(reversed.size());
  std::iota(order.rbegin(), order.rend(), 0);
  return permute(from_bytes(file, reversed, type.dtype), order);
}

std::string npy_header(const std::string& where, const TensorType& type) {
  constexpr std::size_t kAlignment = 64, kPreamble = kNpyMagic.size() + 4;
  const auto* code = std::ranges::find(kCodes, type.dtype, [](auto known) { return known.first; });
  if (code == std::end(kCodes))
    fail(where, "NumPy has no {}; cast it, or save as safetensors", type.dtype);
  std::string dict =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  size_of(type.dtype) == 1 ? '|' : '<', code->second,
                  fmt::join(type.shape.sizes(), ", "), type.shape.rank() == 1 ? "," : "");
  dict += std::string(-(kPreamble + dict.size() + 1) % kAlignment, ' ') + '\n';
  const std::string version_and_length{1, 0, static_cast<char>(dict.size() & 0xFF),
                                       static_cast<char>(dict.size() >> 8)};
  return std::string(kNpyMagic) + version_and_length + dict;
}

}  // namespace weft::io
