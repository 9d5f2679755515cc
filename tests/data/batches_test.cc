#include <gtest/gtest.h>
#include <weft/weft.h>

#include <algorithm>
#include <ranges>

#include "support/checks.h"

namespace weft::test {
namespace {

using Rows = std::vector<int>;

static_assert(std::ranges::input_range<data::Batches<2>>);

std::vector<Rows> one_pass(const data::Batches<1>& batches) {
  std::vector<Rows> pass;
  for (const auto& [rows] : batches) pass.push_back(rows.to_vector<int>());
  EXPECT_EQ(std::ssize(pass), batches.size());
  return pass;
}

std::vector<Rows> one_pass(int rows, const data::BatchOptions& options) {
  return one_pass(data::Batches({arange(rows)}, options));
}

TEST(Batches, KeepTheOrderAndEndWithAShortBatch) {
  EXPECT_EQ(one_pass(5, {.batch_size = 2}), (std::vector<Rows>{{0, 1}, {2, 3}, {4}}));
  EXPECT_EQ(one_pass(4, {.batch_size = 2}), (std::vector<Rows>{{0, 1}, {2, 3}}));
  EXPECT_EQ(one_pass(2, {.batch_size = INT64_MAX}), (std::vector<Rows>{{0, 1}}));
  EXPECT_TRUE(one_pass(0, {.batch_size = 2, .shuffle = true}).empty());
}

TEST(Batches, DropOnlyAShortBatch) {
  const data::BatchOptions options{.batch_size = 2, .drop_last = true};
  EXPECT_EQ(one_pass(5, options), (std::vector<Rows>{{0, 1}, {2, 3}}));
  EXPECT_EQ(one_pass(4, options), (std::vector<Rows>{{0, 1}, {2, 3}}));
  EXPECT_TRUE(one_pass(1, options).empty());
}

TEST(Batches, ShuffleAfreshOnEachPass) {
  const data::Batches batches({arange(50)}, {.batch_size = 50, .shuffle = true});
  const Rows first = one_pass(batches).front(), second = one_pass(batches).front();
  EXPECT_NE(first, second);
  EXPECT_TRUE(std::ranges::is_permutation(first, std::views::iota(0, 50)));
  EXPECT_TRUE(std::ranges::is_permutation(second, first));
}

TEST(Batches, FollowTheirGenerator) {
  const auto shuffled = [](std::uint64_t seed) {
    Generator generator(seed);
    return one_pass(50, {.batch_size = 7, .shuffle = true, .generator = &generator});
  };
  EXPECT_EQ(shuffled(1), shuffled(1));
  EXPECT_NE(shuffled(1), shuffled(2));
}

TEST(Batches, TakeTheSameRowsOfEveryTensor) {
  const Tensor ids = arange(10);
  const auto widen = [](const Tensor& x) { return unsqueeze(x, 1) + tensor({0.25F, 0.5F}); };
  std::int64_t seen = 0;
  for (auto [id, wide, negated] :
       data::Batches({ids, widen(ids), -ids}, {.batch_size = 4, .shuffle = true})) {
    EXPECT_TRUE(matches(wide, widen(id)));
    EXPECT_TRUE(matches(negated, -id));
    seen += id.size(0);
  }
  EXPECT_EQ(seen, 10);
}

TEST(Batches, CanBeWalkedInsideACompiledFunction) {
  const data::Batches batches({arange(5)}, {.batch_size = 2});
  const auto total = compile([&](Tensor sum_so_far) {
    for (auto [rows] : batches) sum_so_far = sum_so_far + sum(rows);
    return sum_so_far;
  });
  EXPECT_EQ(total(full({}, 100)).item<int>(), 110);
  EXPECT_EQ(batches.epoch(), 0);
}

TEST(Batches, ComputeTheirSourcesAtOnce) {
  const Tensor out_of_range = take(arange(3), tensor({0, 7}));
  EXPECT_TRUE(fails([&] { const data::Batches batches({out_of_range}); }, {"7"}));
}

TEST(Batches, RefuseSourcesThatDoNotAgree) {
  const auto make = [](const Tensor& a, const Tensor& b) { return data::Batches({a, b}); };
  EXPECT_TRUE(fails([&] { make(zeros({3, 2}), zeros({4})); }, {"Batches", "[3, 2]", "[4]"}));
  EXPECT_TRUE(fails([&] { make(zeros({3}), zeros({})); }, {"Batches", "no rows"}));
  EXPECT_TRUE(fails([] { one_pass(3, {.batch_size = 0}); }, {"Batches", "batch_size"}));
}

}  // namespace
}  // namespace weft::test
