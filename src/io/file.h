#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weft::io {

/// How an error about a file begins: "operation: path".
std::string locate(std::string_view operation, const std::string& path);

/// Throws the error that `errno` holds.
[[noreturn]] void fail_with_errno(std::string_view where);

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using FileHandle = std::unique_ptr<std::FILE, CloseFile>;

/// A file of known size, read from front to back.
class InputFile {
 public:
  InputFile(std::string where, const std::string& path);

  std::uint64_t remaining() const { return remaining_; }
  /// The next `count` bytes. If fewer remain, it fails before it allocates.
  std::vector<std::byte> read(std::uint64_t count);

 private:
  std::string where_;
  FileHandle file_;
  std::uint64_t remaining_ = 0;
};

/// Makes `path` hold the parts, end to end. Readers see the old file or the new one, whole, even
/// after a failure or a power cut.
void write_atomically(std::string_view where, const std::string& path,
                      const std::vector<std::span<const std::byte>>& parts);

}  // namespace weft::io
