// An IDX file is two zero bytes, a type code, a rank, 32-bit sizes and the elements, big-endian.

#include <weft/io.h>
#include <weft/ops/create.h>
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "core/error.h"
#include "io/byte_count.h"
#include "io/file.h"

namespace weft {
namespace {

/// Reads a file that may be gzipped; zlib passes any other through as it is.
class MaybeGzipped {
 public:
  MaybeGzipped(std::string_view where, const std::string& path)
      : where_(where), file_(gzopen(path.c_str(), "rbe"), gzclose) {
    if (!file_) io::fail_with_errno(where_);
  }

  /// Memory grows with what the file really holds, whatever `count` is.
  std::vector<std::byte> read(std::uint64_t count, std::string_view what) {
    constexpr std::uint64_t kChunk = 1 << 20;
    std::vector<std::byte> bytes;
    while (bytes.size() < count) {
      const std::size_t done = bytes.size();
      bytes.resize(std::min(count, done + kChunk));
      const std::size_t total = done + read_some(std::span(bytes).subspan(done));
      if (total < bytes.size()) {
        fail(where_, "cut off after {} of the {} bytes of {}", total, count, what);
      }
    }
    return bytes;
  }

  /// Also has zlib reach the checksum.
  void expect_end() {
    // Having seen the file's end, zlib would stop without noticing that the checksum is missing.
    gzclearerr(file_.get());
    std::byte extra[1];
    if (read_some(extra) != 0) fail(where_, "holds more data than its header states");
  }

 private:
  std::size_t read_some(std::span<std::byte> into) {
    const std::size_t count = gzfread(into.data(), 1, into.size(), file_.get());
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_ERRNO) io::fail_with_errno(where_);
    if (status == Z_BUF_ERROR) fail(where_, "the gzip stream is cut off");
    if (status != Z_OK) fail(where_, "the gzip stream is corrupt");
    return count;
  }

  std::string_view where_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

DType dtype_of_code(std::string_view where, int code) {
  constexpr std::pair<int, DType> kCodes[] = {{0x08, DType::u8},  {0x09, DType::i8},
                                              {0x0B, DType::i16}, {0x0C, DType::i32},
                                              {0x0D, DType::f32}, {0x0E, DType::f64}};
  for (const auto& [known, dtype] : kCodes) {
    if (known == code) return dtype;
  }
  fail(where, "not an IDX file: unknown element type {:#04x}", code);
}

TensorType read_header(std::string_view where, MaybeGzipped& file) {
  const std::vector<std::byte> magic = file.read(4, "its header");
  if ((magic[0] | magic[1]) != std::byte{0}) fail(where, "not an IDX file");
  const DType dtype = dtype_of_code(where, std::to_integer<int>(magic[2]));

  std::vector<std::uint32_t> sizes(std::to_integer<std::size_t>(magic[3]));
  const std::span<std::byte> size_bytes = std::as_writable_bytes(std::span(sizes));
  std::ranges::copy(file.read(size_bytes.size(), "its shape"), size_bytes.begin());
  io::swap_byte_order(size_bytes, sizeof(std::uint32_t));
  return {dtype, sizes};
}

}  // namespace

Tensor load_idx(const std::string& path) {
  const std::string where = io::locate("load_idx", path);
  MaybeGzipped file(where, path);
  const TensorType type = read_header(where, file);
  std::vector<std::byte> elements = file.read(io::byte_count(where, type), to_string(type));
  file.expect_end();
  io::swap_byte_order(elements, size_of(type.dtype));
  return from_bytes(elements, type.shape, type.dtype);
}

}  // namespace weft
