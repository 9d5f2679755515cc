#include "io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <random>
#include <system_error>
#include <utility>

#include "core/axes.h"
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

void write_to_disk(std::string_view where, std::FILE* file, const std::vector<Bytes>& parts) {
  for (const auto part : parts) {
    if (!part.empty() && std::fwrite(part.data(), part.size(), 1, file) != 1) {
      fail_with_errno(where);
    }
  }
  if (std::fflush(file) != 0 || fsync(fileno(file)) != 0) fail_with_errno(where);
}

/// The file gets its name only once it is whole, so a process that is killed meanwhile leaves
/// nothing behind. False where the system or the file system cannot do that.
bool write_unnamed([[maybe_unused]] std::string_view where, [[maybe_unused]] const fs::path& draft,
                   [[maybe_unused]] const fs::path& target,
                   [[maybe_unused]] const std::vector<Bytes>& parts) {
#ifdef O_TMPFILE
  const fs::path folder = draft.has_parent_path() ? draft.parent_path() : ".";
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor < 0) return false;
  const FileHandle file(fdopen(descriptor, "wb"));
  if (!file) fail_with_errno(where);
  inherit_permissions(file.get(), target);
  write_to_disk(where, file.get(), parts);
  const std::string link = fmt::format("/proc/self/fd/{}", descriptor);
  return linkat(AT_FDCWD, link.c_str(), AT_FDCWD, draft.c_str(), AT_SYMLINK_FOLLOW) == 0;
#else
  return false;
#endif
}

bool lies_within(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

void swap_byte_order(std::span<std::byte> bytes, std::size_t width) {
  for (std::size_t at = 0; at < bytes.size() && width > 1; at += width)
    std::ranges::reverse(bytes.subspan(at, width));
}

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
  size_ = static_cast<std::uint64_t>(status.st_size);
}

void InputFile::seek(std::uint64_t position) {
  if (position > size_) fail(where_, "cut off: it has {} bytes, and none at {}", size_, position);
  if (fseeko(file_.get(), static_cast<off_t>(position), SEEK_SET) != 0) fail_with_errno(where_);
  position_ = position;
}

std::vector<std::byte> InputFile::read(std::uint64_t count) {
  if (count > remaining()) fail(where_, "cut off: {} bytes are due, {} remain", count, remaining());
  std::vector<std::byte> bytes(addressable(count, where_));
  read_into(bytes);
  return bytes;
}

void InputFile::read_into(std::span<std::byte> bytes) {
  if (!bytes.empty() && std::fread(bytes.data(), bytes.size(), 1, file_.get()) != 1) {
    if (std::ferror(file_.get()) != 0) fail_with_errno(where_);
    fail(where_, "cut off while it was being read");
  }
  position_ += bytes.size();
}

std::vector<std::byte> InputFile::start() {
  seek(0);
  std::vector<std::byte> bytes = read(std::min(size_, kStartBytes));
  seek(0);
  return bytes;
}

Drafts::~Drafts() {
  for (const Draft& draft : drafts_) std::remove(draft.path.c_str());
}

void Drafts::add(const std::string& path, const std::vector<Bytes>& parts) {
  const fs::path target = file_to_replace(where_, path);
  // In the target's folder, because a rename cannot cross file systems.
  const fs::path draft =
      target.parent_path() / fmt::format(".weft-{:08x}.tmp", std::random_device()());
  if (write_unnamed(where_, draft, target, parts)) return drafts_.push_back({draft, target});
  const FileHandle file = open_file(where_, draft, "wbxe");
  drafts_.push_back({draft, target});
  inherit_permissions(file.get(), target);
  write_to_disk(where_, file.get(), parts);
}

void Drafts::commit() {
  for (const auto& [path, target] : drafts_) {
    if (std::rename(path.c_str(), target.c_str()) != 0) fail_with_errno(where_);
  }
  drafts_.clear();
}

void write_atomically(const std::string& where, const std::string& path,
                      const std::vector<Bytes>& parts) {
  Drafts drafts(where);
  drafts.add(path, parts);
  drafts.commit();
}

std::string file_beside(std::string_view where, const std::string& owner, const std::string& name) {
  const fs::path relative = fs::path(name).lexically_normal();
  if (name.empty() || name.find('\0') != std::string::npos || relative.has_root_path() ||
      *relative.begin() == "..")
    fail(where, "it refers to \"{}\", which is outside its folder", name);
  std::error_code error, ignored;
  const fs::path folder = fs::canonical(fs::absolute(owner, ignored).parent_path(), ignored);
  const fs::path file = fs::canonical(folder / relative, error);
  if (error) fail(where, "it needs \"{}\" beside it: {}", name, error.message());
  const bool is_linked_alike = fs::is_symlink(owner, ignored) &&
                               file.parent_path() == fs::canonical(owner, ignored).parent_path();
  if (!lies_within(file, folder) && !is_linked_alike)
    fail(where, "it refers to \"{}\", which is a link to a file outside its folder", name);
  return file;
}

}  // namespace weft::io
