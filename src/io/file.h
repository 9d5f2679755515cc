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

using Bytes = std::span<const std::byte>;

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
inline Bytes bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

/// Reverses the bytes of each element.
void swap_byte_order(std::span<std::byte> bytes, std::size_t width);

/// A file of known size.
class InputFile {
 public:
  static constexpr std::uint64_t kStartBytes = 128;

  InputFile(std::string where, const std::string& path);

  std::uint64_t size() const { return size_; }
  std::uint64_t remaining() const { return size_ - position_; }
  void seek(std::uint64_t position);
  /// The next `count` bytes. If fewer remain, it fails before it allocates.
  std::vector<std::byte> read(std::uint64_t count);
  void read_into(std::span<std::byte> bytes);
  std::vector<std::byte> read_rest() { return read(remaining()); }
  /// Enough of the first bytes to tell formats apart. Reading then starts over.
  std::vector<std::byte> start();

 private:
  std::string where_;
  FileHandle file_;
  std::uint64_t size_ = 0, position_ = 0;
};

/// New contents for files. None is replaced until `commit`, when all are safely on the disk.
class Drafts {
 public:
  explicit Drafts(std::string where) : where_(std::move(where)) {}
  Drafts(const Drafts&) = delete;
  Drafts& operator=(const Drafts&) = delete;
  ~Drafts();

  /// The parts go end to end.
  void add(const std::string& path, const std::vector<Bytes>& parts);
  void commit();

 private:
  struct Draft {
    std::string path, target;
  };

  std::string where_;
  std::vector<Draft> drafts_;
};

/// Readers see the old file or the new one, whole, even after a failure or a power cut.
void write_atomically(const std::string& where, const std::string& path,
                      const std::vector<Bytes>& parts);

/// The path of a file that `owner` refers to by `name`. It may not lead out of the owner's folder,
/// unless by a link into the folder that the owner is itself a link into, as in a Hugging Face
/// cache.
std::string file_beside(std::string_view where, const std::string& owner, const std::string& name);

}  // namespace weft::io
