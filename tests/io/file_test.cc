#include <gtest/gtest.h>
#include <sys/resource.h>
#include <weft/weft.h>

#include <csignal>

#include "io/files.h"
#include "support/checks.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;

/// While it lives, writes past a size fail, as they would on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &previous_);
    const rlimit lowered{bytes, previous_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &lowered);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &previous_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit previous_{};
  void (*handler_)(int);
};

class Saving : public InScratchFolder {
 protected:
  static void save_to(const std::string& file) { save_tensors(file, {{"x", arange(1000)}}); }
};

TEST_F(Saving, LeavesTheOldFileWholeWhenTheDiskFills) {
  WEFT_NEEDS(kProcesses);
  const std::string file = write("weights", "old");
  const auto on_a_full_disk = [&](const auto& save) {
    return fails(
        [&] {
          const FileSizeLimit limit(16);
          save();
        },
        {file, "too large"});
  };
  EXPECT_TRUE(on_a_full_disk([&] { save_to(file); }));
  EXPECT_TRUE(on_a_full_disk([&] { save_png(file, zeros({8, 8}, DType::u8)); }));
  EXPECT_EQ(content_of(file), "old");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Saving, ReplacesALinksTargetAndKeepsItsPermissions) {
  const std::string target = write("target", "old");
  const fs::perms secret = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(target, secret);
  fs::create_symlink(target, path("link"));
  save_to(path("link"));
  EXPECT_TRUE(fs::is_symlink(path("link")));
  EXPECT_EQ(load_tensors(target).at("x").numel(), 1000);
  EXPECT_EQ(fs::status(target).permissions(), secret);
  EXPECT_EQ(file_count(), 2);
}

TEST_F(Saving, NamesAPlaceThatItCannotWrite) {
  EXPECT_TRUE(fails([&] { save_to(path("absent/x")); }, {path("absent/x"), "No such file"}));
  EXPECT_TRUE(fails([&] { save_to(folder()); }, {folder(), "not a regular file"}));
}

}  // namespace
}  // namespace weft::test
