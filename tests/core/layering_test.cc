// Includes point one way: from each folder of src/ to those before it.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 9> kLayers{
    "core", "ir", "ops", "autodiff", "passes", "plan", "backends", "runtime", "onnx"};
constexpr std::array<std::string_view, 4> kBuiltOnPublicApi{"nn", "optim", "data", "io"};

struct Include {
  /// Relative to the folder that was searched.
  fs::path file;
  std::string header;
};

std::vector<Include> includes_under(const fs::path& folder) {
  std::vector<Include> includes;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_regular_file()) continue;
    std::ifstream source(entry.path());
    for (std::string line; std::getline(source, line);) {
      const std::size_t open = line.find_first_of("<\"");
      if (!line.starts_with("#include") || open == std::string::npos) continue;
      const std::size_t close = line.find_first_of(">\"", open + 1);
      includes.push_back(
          {entry.path().lexically_relative(folder), line.substr(open + 1, close - open - 1)});
    }
  }
  return includes;
}

std::string top_folder(const fs::path& path) { return path.begin()->string(); }

bool is_among(const auto& folders, const std::string& folder) {
  return std::ranges::find(folders, folder) != folders.end();
}

bool is_known(const std::string& folder) {
  return is_among(kLayers, folder) || is_among(kBuiltOnPublicApi, folder);
}

bool may_include(const std::string& folder, const std::string& header) {
  if (header.find("..") != std::string::npos) return false;
  const std::string target = top_folder(header);
  if (target == folder || !is_known(target)) return true;
  if (is_among(kBuiltOnPublicApi, folder))
    return header == "core/error.h" || header == "core/axes.h" || header == "core/util.h" ||
           header == "core/os.h";
  if (folder == "onnx" && target == "io") return true;
  return std::ranges::find(kLayers, target) < std::ranges::find(kLayers, folder);
}

TEST(Layering, AFolderIncludesOnlyThoseBeforeIt) {
  const std::vector<Include> includes = includes_under(fs::path(WEFT_SOURCE_DIR) / "src");
  ASSERT_FALSE(includes.empty());
  for (const auto& [file, header] : includes) {
    ASSERT_TRUE(is_known(top_folder(file))) << file << " is in a folder with no place in the order";
    EXPECT_TRUE(may_include(top_folder(file), header)) << file << " includes " << header;
  }
}

TEST(Layering, TheRuleRefusesIncludesThatPointBackwards) {
  EXPECT_TRUE(may_include("plan", "ir/node.h"));
  EXPECT_FALSE(may_include("ir", "plan/kernel.h"));
  EXPECT_FALSE(may_include("ir", "../plan/kernel.h"));
  EXPECT_FALSE(may_include("runtime", "nn/init.h"));
  EXPECT_FALSE(may_include("nn", "ir/node.h"));
}

TEST(Layering, PublicHeadersIncludeOnlyTheStandardLibraryAndEachOther) {
  for (const char* folder : {"include", "models/include", "dist/include"}) {
    const std::vector<Include> includes = includes_under(fs::path(WEFT_SOURCE_DIR) / folder);
    ASSERT_FALSE(includes.empty());
    for (const auto& [file, header] : includes) {
      const bool is_standard = header.find_first_of("./") == std::string::npos ||
                               header == "stddef.h" || header == "stdint.h";
      EXPECT_TRUE(is_standard || header.starts_with("weft/")) << file << " includes " << header;
    }
  }
}

TEST(Layering, ModelsSeeOnlyThePublicApiAndTheCoreDoesNotSeeThem) {
  const fs::path root = WEFT_SOURCE_DIR;
  for (const auto& [file, header] : includes_under(root / "models")) {
    const bool is_private = fs::exists(root / "src" / header) && fs::path(header).has_extension();
    EXPECT_FALSE(is_private || header.starts_with("..") || header.starts_with("weft/detail/"))
        << file << " includes " << header;
  }
  for (const char* folder : {"include", "src"}) {
    for (const auto& [file, header] : includes_under(root / folder))
      EXPECT_FALSE(header.starts_with("weft/models") || header == "weft/dist.h")
          << file << " includes " << header;
  }
}

/// The standard's headers have no ending, so this is one that ends in .h and is no library's.
bool is_of_the_system(const std::string& header) {
  constexpr std::array<std::string_view, 14> kLibraries{
      "weft/",  "fmt/", "hwy/",    "vulkan/", "glslang/",   "stb_",   "zip.h",
      "zlib.h", "cu",   "nvrtc.h", "pcre2.h", "utf8proc.h", "nccl.h", "mpi.h"};
  return header.ends_with(".h") && std::ranges::none_of(kLibraries, [&](std::string_view start) {
           return header.starts_with(start);
         });
}

TEST(Layering, OneFileIncludesTheHeadersOfTheOperatingSystem) {
  std::set<fs::path> files;
  for (const char* name : {"src", "cli", "models", "dist"}) {
    const fs::path folder = fs::path(WEFT_SOURCE_DIR) / name;
    for (const auto& [file, header] : includes_under(folder)) {
      const bool is_ours = fs::exists(folder / header) || fs::exists(folder / "src" / header) ||
                           fs::exists(folder / file.parent_path() / header);
      if (is_of_the_system(header) && !is_ours) files.insert(name / file);
    }
  }
  EXPECT_EQ(files, std::set<fs::path>{"src/core/os.cc"});
}

}  // namespace
