#include "io/file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <random>
#include <system_error>
#include <utility>

#include "core/error.h"

namespace weft::io {
namespace {

namespace fs = std::filesystem;

FileHandle open_file(std::string_view where, const std::string& path, const char* mode) {
  FileHandle file(std::fopen(path.c_str(), mode));
  if (!file) fail_with_errno(where);
  return file;
}

/// The file that a write to `path` should replace: a link's target, and never a device or folder.
fs::path file_to_replace(std::string_view where, const std::string& path) {
  std::error_code absent;
  fs::path target = fs::canonical(path, absent);
  if (absent) return path;
  if (!fs::is_regular_file(target, absent)) fail(where, "not a regular file");
  return target;
}

void inherit_permissions(std::FILE* file, const fs::path& replaced) {
  // Some file systems have no permissions, which is no reason to lose the data.
  struct stat status{};
  if (stat(replaced.c_str(), &status) == 0) fchmod(fileno(file), status.st_mode & 0777);
}

void write_to_disk(std::string_view where, std::FILE* file,
                   const std::vector<std::span<const std::byte>>& parts) {
  for (const auto part : parts) {
    if (!part.empty() && std::fwrite(part.data(), part.size(), 1, file) != 1) {
      fail_with_errno(where);
    }
  }
  if (std::fflush(file) != 0 || fsync(fileno(file)) != 0) fail_with_errno(where);
}

}  // namespace

std::string locate(std::string_view operation, const std::string& path) {
  return fmt::format("{}: {}", operation, path);
}

void fail_with_errno(std::string_view where) {
  fail(where, "{}", std::generic_category().message(errno));
}

InputFile::InputFile(std::string where, const std::string& path)
    : where_(std::move(where)), file_(open_file(where_, path, "rbe")) {
  // Asked of the open file, since a save may replace the path at any moment.
  struct stat status{};
  if (fstat(fileno(file_.get()), &status) != 0) fail_with_errno(where_);
  if (!S_ISREG(status.st_mode)) fail(where_, "not a regular file");
  remaining_ = static_cast<std::uint64_t>(status.st_size);
}

std::vector<std::byte> InputFile::read(std::uint64_t count) {
  if (count > remaining_) fail(where_, "cut off: {} bytes are due, {} remain", count, remaining_);
  std::vector<std::byte> bytes(count);
  if (count > 0 && std::fread(bytes.data(), count, 1, file_.get()) != 1) {
    if (std::ferror(file_.get()) != 0) fail_with_errno(where_);
    fail(where_, "cut off while it was being read");
  }
  remaining_ -= count;
  return bytes;
}

void write_atomically(std::string_view where, const std::string& path,
                      const std::vector<std::span<const std::byte>>& parts) {
  const fs::path target = file_to_replace(where, path);
  // In the target's folder, because a rename cannot cross file systems.
  const fs::path draft =
      target.parent_path() / fmt::format(".weft-{:08x}.tmp", std::random_device()());
  const FileHandle file = open_file(where, draft, "wbxe");
  try {
    inherit_permissions(file.get(), target);
    write_to_disk(where, file.get(), parts);
    if (std::rename(draft.c_str(), target.c_str()) != 0) fail_with_errno(where);
  } catch (...) {
    std::remove(draft.c_str());
    throw;
  }
}

}  // namespace weft::io
