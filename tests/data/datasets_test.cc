// Datasets, folders of pictures, and augmentation.

#include <weft/weft.h>

#include <atomic>
#include <filesystem>
#include <functional>
#include <set>
#include <stdexcept>

#include "io/files.h"
#include "support/checks.h"

namespace weft::test {
namespace {

/// An example is whatever a function makes of its index.
struct Computed {
  std::int64_t size() const { return count; }
  std::tuple<Tensor> get(std::int64_t index) const { return {make(index)}; }

  std::int64_t count;
  std::function<Tensor(std::int64_t)> make;
};

/// Each index, and numbers that are drawn for it.
struct Noisy {
  static std::int64_t size() { return 11; }
  static std::pair<Tensor, Tensor> get(std::int64_t index, Generator& random) {
    return {full({}, index), uniform({2}, {.generator = &random})};
  }
};

Tensors all_of(const auto& batches, int passes = 1) {
  Tensors all;
  for (int pass = 0; pass < passes; ++pass) {
    for (const auto& batch : batches) all.insert(all.end(), batch.begin(), batch.end());
  }
  return all;
}

TEST(Datasets, AreStackedInOrderWithAShortLastBatch) {
  const Computed pairs{3, [](std::int64_t i) { return tensor({i, -i}); }};
  const Tensors batches = all_of(data::Batches(pairs, {.batch_size = 2}));
  ASSERT_EQ(batches.size(), 2);
  EXPECT_TRUE(holds(batches[0], {2, 2}, {0, 0, 1, -1}));
  EXPECT_TRUE(holds(batches[1], {1, 2}, {2, -2}));
  EXPECT_TRUE(all_of(data::Batches(Computed{0, nullptr})).empty());
}

TEST(Datasets, GiveTheSameBatchesWithAnyNumberOfWorkers) {
  const auto two_passes = [](int workers) {
    manual_seed(3);
    return all_of(data::Batches(Noisy(), {.batch_size = 2, .shuffle = true, .workers = workers}),
                  2);
  };
  const Tensors expected = two_passes(0);
  EXPECT_EQ(expected.size(), 2 * 6 * 2);
  EXPECT_TRUE(same_bits(two_passes(1), expected));
  EXPECT_TRUE(same_bits(two_passes(3), expected));
}

TEST(Datasets, DrawOtherNumbersForEachExampleAndPass) {
  const Tensors parts = all_of(data::Batches(Noisy(), {.batch_size = 11}), 2);
  const std::vector<float> draws = concat({parts[1], parts[3]}).to_vector<float>();
  EXPECT_EQ(std::set(draws.begin(), draws.end()).size(), 2 * 11 * 2);
}

TEST(Datasets, AreReadAheadByAsManyBatchesAsThereAreWorkers) {
  WEFT_NEEDS(kThreads);
  for (const int workers : {0, 1, 3}) {
    std::atomic<int> reads = 0;
    const data::Batches batches(Computed{9, [&](std::int64_t) { return full({}, ++reads); }},
                                {.workers = workers});
    // The iterator waits for its workers as it goes away.
    EXPECT_TRUE(holds((*batches.begin())[0], {1}));
    EXPECT_EQ(reads, 1 + workers);
  }
}

TEST(Datasets, AWorkersErrorReachesTheCallerAtItsBatch) {
  const Computed five_of_nine{9, [](std::int64_t i) { return take(arange(5), full({}, i)); }};
  for (const int workers : {0, 1, 3}) {
    std::int64_t rows = 0;
    const data::Batches batches(five_of_nine, {.batch_size = 2, .workers = workers});
    const auto count_rows = [&] {
      for (const auto& [x] : batches) rows += x.size(0);
    };
    EXPECT_TRUE(fails(count_rows, {"take", "5"}));
    EXPECT_EQ(rows, 4);
  }
  const Computed broken{1, [](std::int64_t) -> Tensor { throw std::out_of_range("no such row"); }};
  EXPECT_THROW(all_of(data::Batches(broken)), std::out_of_range);
}

TEST(Datasets, StartAfreshAfterAPassThatWasLeft) {
  const data::Batches batches(Computed{3, [](std::int64_t i) { return full({}, i); }});
  EXPECT_TRUE(holds((*batches.begin())[0], {0}));
  EXPECT_EQ(batches.epoch(), 0);
  EXPECT_TRUE(holds(concat(all_of(batches)), {0, 1, 2}));
  EXPECT_EQ(batches.epoch(), 1);
}

TEST(Datasets, RefuseBadInput) {
  const Computed ragged{2, [](std::int64_t i) { return zeros({i + 3}); }};
  EXPECT_TRUE(fails([&] { all_of(data::Batches(ragged, {.batch_size = 2})); },
                    {"Batches", "[3]", "[4]", "example 1"}));
  EXPECT_TRUE(
      fails([&] { all_of(data::Batches(ragged, {.workers = -1})); }, {"Batches", "-1 workers"}));
  EXPECT_TRUE(fails([] { all_of(data::Batches(Computed{-2, nullptr})); }, {"Batches", "-2"}));
}

class ImageFolders : public InScratchFolder {
 protected:
  void add(const std::string& name, const Tensor& picture) const {
    std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
    save_png(path(name), cast(picture, DType::u8));
  }
  void add_grey(const std::string& name, int level = 0) const { add(name, full({5, 7}, level)); }
  data::ImageFolder open() const { return data::ImageFolder(folder(), {.size = 2}); }
};

TEST_F(ImageFolders, LabelPicturesByTheirFolderAndPassOverWhatIsHidden) {
  add_grey("dog/b.PNG", 30);
  add_grey("dog/a/deeper.Jpeg", 20);
  add_grey("cat/z.png", 10);
  for (const char* other :
       {"cat/.a.png", "cat/.old/a.png", ".cache/a.png", "__MACOSX/a.png", "a.png"})
    add_grey(other);
  write("cat/notes.txt", "no picture");
  EXPECT_EQ(open().classes(), (std::vector<std::string>{"cat", "dog"}));
  const Tensors parts = all_of(data::Batches(open(), {.batch_size = 9, .workers = 2}));
  const Tensor levels = reshape(floats({10, 20, 30}) / 255, {3, 1, 1, 1});
  EXPECT_TRUE(matches(parts.at(0), broadcast_to(levels, {3, 3, 2, 2}), kFewRoundings));
  EXPECT_TRUE(same_bits(parts.at(1), tensor<std::int64_t>({0, 1, 1})));
}

TEST_F(ImageFolders, TakeTheMiddleSquareWithChannelsFirst) {
  const Tensor wide = counting({2, 4, 3}) * 10, tall = counting({6, 2, 3}) * 7;
  add("a/1.png", wide);
  add("a/2.png", tall);
  const auto expected = [](const Tensor& square) { return permute(square, {2, 0, 1}) / 255; };
  EXPECT_TRUE(matches(open().get(0)[0], expected(narrow(wide, 1, 1, 2)), kFewRoundings));
  EXPECT_TRUE(matches(open().get(1)[0], expected(narrow(tall, 0, 2, 2)), kFewRoundings));
  EXPECT_EQ(data::ImageFolder(folder(), {.size = 9, .channels = 1}).get(0)[0].shape(),
            (Shape{1, 9, 9}));
}

TEST_F(ImageFolders, NameAFileThatTheyCannotRead) {
  add_grey("a/1.png");
  write("a/2.jpg", "not a picture");
  EXPECT_TRUE(fails([&] { all_of(data::Batches(open())); }, {"a/2.jpg"}));
  EXPECT_TRUE(fails([&] { open().get(2); }, {"ImageFolder", "none at 2"}));
  write("a/3.GIF", "GIF89a");
  EXPECT_TRUE(fails([&] { open(); }, {"a/3.GIF", "convert"}));
}

TEST_F(ImageFolders, RefuseFoldersWithoutPicturesAndBadSettings) {
  EXPECT_TRUE(fails([&] { data::ImageFolder(path("absent")); }, {"ImageFolder", "absent"}));
  EXPECT_TRUE(fails([&] { open(); }, {folder(), "subfolder"}));
  std::filesystem::create_directory(path("empty"));
  EXPECT_TRUE(fails([&] { open(); }, {"empty", "no PNG"}));
  std::filesystem::create_directory_symlink(".", path("empty/loop"));
  EXPECT_TRUE(fails([&] { open(); }, {"loop"}));
  EXPECT_TRUE(fails([&] { data::ImageFolder(folder(), {.channels = 2}); }, {"1 or 3 channels"}));
}

using Picture = std::vector<int>;

/// The different ones in a batch.
std::set<Picture> pictures_in(const Tensor& batch) {
  const std::vector<int> all = batch.to_vector<int>();
  const std::int64_t length = batch.numel() / batch.size(0);
  std::set<Picture> pictures;
  for (auto at = all.begin(); at != all.end(); at += length) pictures.emplace(at, at + length);
  return pictures;
}

Tensor copies_of(const Shape& picture) {
  return broadcast_to(cast(counting(picture) + 1, DType::u8),
                      {400, picture[0], picture[1], picture[2]});
}

TEST(Augmentation, CropsEachPictureAtItsOwnPlace) {
  EXPECT_EQ(pictures_in(data::random_crop(copies_of({2, 2, 3}), {1, 2})),
            (std::set<Picture>{{1, 2, 7, 8}, {2, 3, 8, 9}, {4, 5, 10, 11}, {5, 6, 11, 12}}));
  EXPECT_EQ(pictures_in(data::random_crop(copies_of({1, 1, 1}), 2, {.padding = 1})),
            (std::set<Picture>{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}}));
}

TEST(Augmentation, FlipsEachPictureWithItsProbability) {
  manual_seed(0);
  const Tensor images = copies_of({1, 2, 2});
  EXPECT_EQ(pictures_in(data::random_flip(images)),
            (std::set<Picture>{{1, 2, 3, 4}, {2, 1, 4, 3}}));
  EXPECT_TRUE(same_bits(data::random_flip(images, {.p = 0}), images));
  EXPECT_TRUE(same_bits(data::random_flip(images, {.p = 1}), flip(images, 3)));
  EXPECT_TRUE(holds_scalar(mean(cast(data::random_flip(images, {.p = 0.2}) != images, DType::f32)),
                           0.2, 0.07));
}

TEST(Augmentation, FollowsItsGeneratorAndDrawsAfreshWhenCompiled) {
  Generator random(5);
  const auto augment = [&](const Tensor& x) {
    return data::random_flip(data::random_crop(x, 2, {.generator = &random}),
                             {.generator = &random});
  };
  const Tensor images = copies_of({1, 3, 3}), first = augment(images), second = augment(images);
  EXPECT_FALSE(equal(first, second));
  random = Generator(5);
  const auto compiled = compile(augment, {{DType::u8, {"batch", 1, 3, 3}}});
  EXPECT_TRUE(same_bits(compiled(images), first));
  EXPECT_TRUE(same_bits(compiled(images), second));
}

TEST(Augmentation, RefusesBadInput) {
  const Tensor images = zeros({2, 1, 4, 4});
  EXPECT_TRUE(fails([&] { data::random_crop(images[0], 2); }, {"random_crop", "[1, 4, 4]"}));
  EXPECT_TRUE(
      fails([&] { data::random_crop(images, {2, 7}, {.padding = 1}); }, {"random_crop", "2 x 7"}));
  EXPECT_TRUE(
      fails([&] { data::random_crop(images, 2, {.padding = -1}); }, {"random_crop", "padding"}));
  EXPECT_TRUE(fails([&] { data::random_flip(images, {.p = 2}); }, {"random_flip", "2"}));
}

}  // namespace
}  // namespace weft::test
