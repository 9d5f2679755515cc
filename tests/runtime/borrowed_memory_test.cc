#include <sys/mman.h>
#include <weft/compile.h>
#include <weft/device.h>
#include <weft/ops.h>
#include <weft/update.h>

#include <cstdint>

#include "support/checks.h"

namespace weft::test {
namespace {

using X = const Tensor&;
using Floats = std::vector<float>;

MemoryView view_of(Floats& values) { return {values.data(), {values.size()}}; }

WEFT_SUITE_ON_EACH_DEVICE(BorrowedMemory);

TEST_P(BorrowedMemory, AnInputIsReadThroughItsStrides) {
  const Floats memory{0, 1, 2, 3, 4, 5};
  const auto plus_ten = compile([](X x) { return x + 10; });
  const auto read = [&](std::size_t first, const MemoryView::Numbers& strides) {
    return flatten(plus_ten(MemoryView(&memory[first], {2, 2}, strides)));
  };
  EXPECT_TRUE(holds(read(0, {}), {10, 11, 12, 13}));
  EXPECT_TRUE(holds(read(1, {1, 3}), {11, 14, 12, 15}));
  EXPECT_TRUE(holds(read(5, {-3, -1}), {15, 14, 12, 11}));
  EXPECT_TRUE(holds(read(2, {0, 1}), {12, 13, 12, 13}));
}

TEST_P(BorrowedMemory, ACallHasFinishedWithAnInputWhenItReturns) {
  Floats memory{1, 2};
  Variable kept(zeros({2}));
  const auto keep = compile([&](X x) {
    kept.assign(x);
    return x;
  });
  const Tensor returned = keep(view_of(memory));
  const Tensor copied = tensor(view_of(memory));
  memory[0] = 9;
  EXPECT_TRUE(holds(returned, {1, 2}));
  EXPECT_TRUE(holds(copied, {1, 2}));
  EXPECT_TRUE(holds(kept, {1, 2}));
}

TEST_P(BorrowedMemory, AStridedOutputSparesWhatLiesBetween) {
  Floats memory(7, -1);
  const MemoryView columns(memory.data(), {2, 2}, {2, 4});
  compile([](X x) { return matmul(x, x); }).into({columns}, counting({2, 2}));
  EXPECT_EQ(memory, (Floats{2, -1, 6, -1, 3, -1, 11}));
  counting({2, 2}).copy_to(columns);
  EXPECT_EQ(memory, (Floats{0, -1, 2, -1, 1, -1, 3}));
}

TEST_P(BorrowedMemory, EachResultGoesToItsOwnOutputEvenIfItIsAnInputOrARepeat) {
  Floats a(2), b(2), c(2);
  const auto function = compile([](X x) { return Tensors{x, x + 1, x + 1}; });
  function.into({view_of(a), view_of(b), view_of(c)}, floats({1, 2}));
  EXPECT_EQ(a, (Floats{1, 2}));
  EXPECT_EQ(b, (Floats{2, 3}));
  EXPECT_EQ(c, b);
}

TEST_P(BorrowedMemory, AnOutputMayBeTheInput) {
  const auto add_flipped = compile([](X x) { return x + flip(x); });
  Floats memory = counting({1000}).to_vector<float>();
  Floats apart(1000);
  add_flipped.into({view_of(apart)}, view_of(memory));
  add_flipped.into({view_of(memory)}, view_of(memory));
  EXPECT_EQ(apart, Floats(1000, 999));
  EXPECT_EQ(memory, apart);
}

TEST_P(BorrowedMemory, AnOutputMayOverlapPartOfTheInput) {
  Floats memory = counting({1001}).to_vector<float>();
  compile([](X x) {
    return x + 1;
  }).into({MemoryView(&memory[1], {1000})}, MemoryView(memory.data(), {1000}));
  EXPECT_TRUE(matches(tensor(memory), counting({1001})));
}

TEST_P(BorrowedMemory, HalvesAreNamedByTheirDType) {
  std::uint16_t bits = 0x3c00;  // 1 as an f16.
  const MemoryView half(&bits, DType::f16, {1});
  compile([](X x) { return x * 2; }).into({half}, half);
  EXPECT_EQ(bits, 0x4000);
}

TEST_P(BorrowedMemory, OffsetsHave64Bits) {
  WEFT_NEEDS(kWideAddresses);
  if (is_gpu(default_device())) GTEST_SKIP() << "a GPU is sent all that lies between the elements";
  constexpr auto kFar = static_cast<std::size_t>((1ULL << 32) + 1);
  // Only the two pages that are touched take up memory.
  void* mapped = mmap(nullptr, kFar + 1, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) GTEST_SKIP() << "there is no room for 4 GB of addresses";
  auto* bytes = static_cast<std::uint8_t*>(mapped);
  bytes[0] = 1;
  bytes[kFar] = 2;
  const MemoryView ends(bytes, {2}, {kFar});
  compile([](X x) { return flip(x) * 10; }).into({ends}, ends);
  EXPECT_EQ(bytes[0], 20);
  EXPECT_EQ(bytes[kFar], 10);
  munmap(mapped, kFar + 1);
}

TEST(BorrowedMemoryErrors, AnOutputMustBeWritableAndFitTheResult) {
  Floats memory(3);
  const auto same = compile([](X x) { return x; });
  EXPECT_TRUE(fails([&] { same.into({view_of(memory)}, ones({2})); }, {"[2]", "[3]"}));
  EXPECT_TRUE(fails([&] { same.into({view_of(memory)}, arange(3)); }, {"i64", "f32"}));
  Floats more(3);
  EXPECT_TRUE(fails([&] { same.into({view_of(memory), view_of(more)}, ones({3})); }, {"1", "2"}));
  EXPECT_TRUE(fails([&] { same.into({view_of(more), view_of(more)}, ones({3})); }, {"overlap"}));
  const MemoryView read_only(static_cast<const float*>(memory.data()), {3});
  EXPECT_TRUE(fails([&] { same.into({read_only}, ones({3})); }, {}));
  EXPECT_TRUE(fails([&] { ones({3}).copy_to(read_only); }, {"copy_to:"}));
  EXPECT_TRUE(fails([&] { ones({2}).copy_to(view_of(memory)); }, {"copy_to:", "[2]", "[3]"}));
  EXPECT_EQ(memory, Floats(3));
}

WEFT_SUITE_ON_EACH_DEVICE(WrappedVariables);

TEST_P(WrappedVariables, AreReadAfreshOnEachCallEvenAsWeights) {
  Floats memory(20 * 20, 1);
  const Variable weight(MemoryView(memory.data(), {20, 20}));
  const auto apply = compile([&](X x) { return sum(linear(x, weight * 2)); });
  EXPECT_TRUE(holds_scalar(apply(ones({10, 20})), 8000));
  memory[7] = 2;
  EXPECT_TRUE(holds_scalar(apply(ones({10, 20})), 8020));
}

TEST_P(WrappedVariables, TakeWritesInTheCallersMemoryAndStillGiveSnapshots) {
  Floats memory{1, 2};
  Variable v(view_of(memory));
  const Tensor before = v;
  add_update(v, floats({10}));
  EXPECT_EQ(memory, (Floats{11, 12}));
  compile([&] { v.assign(flip(v)); })();
  EXPECT_EQ(memory, (Floats{12, 11}));
  EXPECT_TRUE(holds(before, {1, 2}));
}

TEST_P(WrappedVariables, CanBePointedAtOtherMemoryOfAnyShape) {
  Floats first{1, 2}, second{3, 4}, longer{5, 6, 7};
  Variable v(view_of(first));
  const auto negate = compile([&] { v.assign(-v); });
  for (Floats* memory : {&first, &second, &longer}) {
    v.point_at(view_of(*memory));
    negate();
  }
  EXPECT_EQ(first, (Floats{-1, -2}));
  EXPECT_EQ(second, (Floats{-3, -4}));
  EXPECT_EQ(longer, (Floats{-5, -6, -7}));
}

TEST_P(WrappedVariables, AreLeftAloneByACallThatThrows) {
  Floats memory{1, 2};
  Variable v(view_of(memory));
  const auto step = compile([&](X index) { return take(add_update(v, ones({})), index); });
  EXPECT_TRUE(fails([&] { step(tensor({5})); }, {"5"}));
  EXPECT_EQ(memory, (Floats{1, 2}));
}

TEST(WrappedVariableErrors, TheMemoryIsRowMajorOfOneDTypeAndChosenOutsideCompile) {
  Floats memory(4);
  int number = 0;
  Variable v(view_of(memory));
  EXPECT_TRUE(fails([&] { v.point_at(MemoryView(memory.data(), {2}, {2})); }, {"point_at:"}));
  EXPECT_TRUE(fails([&] { v.point_at(MemoryView(&number, {1})); }, {"point_at:", "f32", "i32"}));
  EXPECT_TRUE(fails(compile([&] { v.point_at(view_of(memory)); }), {"point_at:", "compile"}));
}

}  // namespace
}  // namespace weft::test
