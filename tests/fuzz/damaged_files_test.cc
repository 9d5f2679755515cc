// A short, seeded form of scripts/fuzz.

#include <weft/error.h>

#include "fuzz/readers.h"
#include "io/files.h"
#include "support/inputs.h"

namespace weft::test {
namespace {

/// Digits are the likeliest to leave JSON whole, and the ends of a byte's range to upset a size.
std::string damaged(std::string content, Dice& dice) {
  constexpr std::string_view kBytes{
      "\0\x01\x7f\x80\xff"
      "0199-",
      10};
  for (auto left = dice.between(1, 3); left > 0 && !content.empty(); --left) {
    const std::size_t at = dice.below(content.size());
    content.replace(at, dice.one_in(8) ? dice.below(9) : 1, 1, kBytes[dice.below(kBytes.size())]);
  }
  return dice.one_in(16) ? content.substr(0, dice.below(content.size() + 1)) : content;
}

class DamagedFiles : public InScratchFolder, public testing::WithParamInterface<Reader> {};
INSTANTIATE_TEST_SUITE_P(, DamagedFiles, testing::ValuesIn(all_readers()),
                         [](const auto& each) { return each.param.name; });

TEST_P(DamagedFiles, AreReadOrRefusedWithAnError) {
  constexpr int kTrials = 100;
  const Reader& reader = GetParam();
  Dice dice(0);
  int refused = 0;
  for (const std::string& seed : reader.make_seeds(folder())) {
    EXPECT_NO_THROW(reader.read(seed, folder()));
    for (int trial = 0; trial < kTrials; ++trial) {
      try {
        reader.read(damaged(seed, dice), folder());
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, kTrials / 2);
}

}  // namespace
}  // namespace weft::test
