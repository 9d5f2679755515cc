// Mistakes that the types themselves refuse. Each is paired with the right way, which must compile.

#include <gtest/gtest.h>
#include <weft/weft.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <type_traits>
#include <utility>
#include <vector>

#include "support/models.h"

using namespace std;
using namespace weft;

namespace {

template <class T>
concept MoveOnly = movable<T> && !is_copy_constructible_v<T> && !is_copy_assignable_v<T>;
static_assert(MoveOnly<Variable>);
static_assert(MoveOnly<nn::Linear>);
static_assert(MoveOnly<nn::Conv2d>);
static_assert(MoveOnly<Generator>);
static_assert(MoveOnly<test::LeNet>);
static_assert(MoveOnly<optim::Sgd>);
static_assert(copyable<Tensor>);

static_assert(!is_constructible_v<bool, Tensor>);
static_assert(!is_constructible_v<bool, Variable>);
static_assert(!is_convertible_v<Tensor, Variable>);

template <class... Elements>
concept BraceListMakesTensor = requires(Elements... elements) { Tensor{elements...}; };
static_assert(BraceListMakesTensor<Tensor>);
static_assert(!BraceListMakesTensor<float>);
static_assert(!BraceListMakesTensor<int, int>);
static_assert(!BraceListMakesTensor<float, float, float>);

template <class T>
concept IsAxis = requires(Tensor x, T axis) { softmax(x, axis); };
template <class T>
concept IsAxes = requires(Tensor x, T axis) { sum(x, axis); };
template <class T>
concept IsInAxisList = requires(Tensor x, T axis) { sum(x, {axis, axis}); };
template <class T>
concept IsSize = requires(T size) { zeros({size, size}); };
static_assert(IsAxis<int> && IsAxis<size_t> && !IsAxis<float> && !IsAxis<double> && !IsAxis<bool>);
static_assert(IsAxes<int> && IsAxes<vector<int>> && !IsAxes<double> && !IsAxes<bool>);
static_assert(IsInAxisList<int> && !IsInAxisList<float>);
static_assert(IsSize<int> && IsSize<size_t> && IsSize<uint8_t> && !IsSize<double>);

template <class T>
concept LendsItsElements = requires { declval<T>().template span<float>(); };
static_assert(LendsItsElements<Tensor&> && !LendsItsElements<Tensor>);

TEST(UsingNamespace, NumbersStillReachTheStandardFunctions) {
  EXPECT_EQ(abs(-2) + abs(-0.5), 2.5);
  EXPECT_EQ(sqrt(4.0F) + exp(0.0) + log(1), 3);
  EXPECT_EQ(max(1, 2) + min(1, 2), 3);
  const vector<int> a{1, 2};
  EXPECT_TRUE(equal(a.begin(), a.end(), a.begin()));
}

TEST(UsingNamespace, TensorsReachWeftsFunctions) {
  const Tensor x = tensor({-4.0F});
  EXPECT_TRUE(equal(sqrt(abs(x)) + log(exp(x * 0)), tensor({2.0F})));
  EXPECT_TRUE(equal(slice(x, 0, 0, 1), x));
}

}  // namespace
