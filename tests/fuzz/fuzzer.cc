// libFuzzer's way in, for scripts/fuzz. WEFT_FUZZ_READER names the reader, and WEFT_FUZZ_FOLDER
// is where it may write. The seeds go to "corpus" there.

#include <weft/error.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>

#include "fuzz/readers.h"

namespace {

struct Session {
  Session(const std::string& name, const std::string& top) : folder(top + "/scratch") {
    const std::vector<weft::test::Reader> all = weft::test::all_readers();
    const auto found = std::ranges::find(all, name, &weft::test::Reader::name);
    if (found == all.end()) throw std::runtime_error("there is no reader \"" + name + '"');
    reader = *found;
    std::filesystem::create_directories(folder);
    std::filesystem::create_directories(top + "/corpus");
    for (int number = 0; const std::string& seed : reader.make_seeds(folder))
      weft::test::write_file(top + "/corpus/seed" + std::to_string(number++), seed);
  }

  std::string folder;
  weft::test::Reader reader;
};

std::string setting(const char* name) {
  const char* text = std::getenv(name);
  if (text == nullptr) throw std::runtime_error(std::string(name) + " is not set");
  return text;
}

const Session& session() {
  static const Session only(setting("WEFT_FUZZ_READER"), setting("WEFT_FUZZ_FOLDER"));
  return only;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  session();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  session().reader.read({reinterpret_cast<const char*>(data), size}, session().folder);
  return 0;
} catch (const weft::Error&) {
  return 0;
}
