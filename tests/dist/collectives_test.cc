#include <weft/dist.h>
#include <weft/weft.h>

#include "support/checks.h"
#include "support/dtypes.h"

namespace weft::test {
namespace {

using dist::Reduction;
using X = const Tensor&;

/// Every rank's input, stacked, which each rank can work out for itself.
Tensor all_inputs(std::uint64_t seed = 0) {
  return round(noise({dist::world_size(), 2 * dist::world_size(), 3}, seed) * 8);
}
Tensor own(X stacked) { return stacked[dist::rank()]; }

/// A collective, and what it does to the stacked inputs of all ranks, to give their stacked
/// results.
struct Case {
  const char* name;
  std::function<Tensor(X)> collective, stacked;
};

std::vector<Case> cases() {
  const int ranks = dist::world_size();
  const auto to_all = [=](X y) { return stack(Tensors(ranks, y)); };
  const auto reduced = [](Reduction how) { return [=](X x) { return dist::all_reduce(x, how); }; };
  return {
      {"sum", reduced(Reduction::sum), [=](X all) { return to_all(sum(all, 0)); }},
      {"mean", reduced(Reduction::mean), [=](X all) { return to_all(mean(all, 0)); }},
      {"amax", reduced(Reduction::amax), [=](X all) { return to_all(amax(all, 0)); }},
      {"amin", reduced(Reduction::amin), [=](X all) { return to_all(amin(all, 0)); }},
      {"broadcast", [=](X x) { return dist::broadcast(x, ranks - 1); },
       [=](X all) { return to_all(all[-1]); }},
      {"all_gather", dist::all_gather, [=](X all) { return to_all(flatten(all, 0, 1)); }},
      {"reduce_scatter", dist::reduce_scatter,
       [=](X all) { return reshape(sum(all, 0), {ranks, -1, 3}); }},
  };
}

TEST(Collectives, EachGivesItsResultWithAndWithoutCompile) {
  for (const auto& [name, collective, stacked] : cases()) {
    const auto compiled = compile(collective);
    for (const std::uint64_t seed : {0, 1}) {
      const Tensor all = all_inputs(seed);
      EXPECT_TRUE(matches(collective(own(all)), own(stacked(all)), kFewRoundings)) << name;
      EXPECT_TRUE(matches(compiled(own(all)), own(stacked(all)), kFewRoundings)) << name;
    }
  }
}

TEST(Collectives, TakeEveryDtype) {
  Dice dice(0);
  for (const DType dtype : kEachNumericDType) {
    const Tensor all = draw({all_inputs().shape().sizes()}, dtype, Grain::coarse, dice);
    for (const auto& [name, collective, stacked] : cases()) {
      if (name == std::string("mean") && !is_floating(dtype)) continue;
      EXPECT_TRUE(same_bits(collective(own(all)), own(stacked(all)))) << name << ' ' << dtype;
    }
  }
}

TEST(Collectives, FirstAndSecondGradientsAreThoseOfTheSumOverRanks) {
  const Tensor all = cast(all_inputs() / 8, DType::f64);
  for (const Case& each : cases()) {
    const Tensor factors = cast(noise(each.stacked(all).shape().sizes(), 2), DType::f64);
    const auto here = grad([&](X x) { return sum(sin(each.collective(x)) * own(factors)); });
    const auto together = grad([&](X x) { return sum(sin(each.stacked(x)) * factors); });
    const auto again = [](const auto& first) {
      return grad([&](X x) { return sum(square(first(x))); });
    };
    EXPECT_TRUE(matches(here(own(all)), own(together(all)), 1e-12)) << each.name;
    EXPECT_TRUE(matches(compile(again(here))(own(all)), own(again(together)(all)), 1e-12))
        << each.name;
  }
}

TEST(Collectives, NanPassesThroughTheLargestAndTheSmallest) {
  const Tensor x = floats(
      {dist::rank() == 0 ? kNan : 1, dist::rank() == dist::world_size() - 1 ? kNan : 1, -kInf});
  EXPECT_TRUE(holds(dist::all_reduce(x, Reduction::amax), {kNan, kNan, -kInf}));
  EXPECT_TRUE(holds(dist::all_reduce(x, Reduction::amin), {kNan, kNan, -kInf}));
}

TEST(Collectives, GatherTakesUnevenRowsAndEmptyTensors) {
  std::vector<double> want;
  for (int rank = 0; rank < dist::world_size(); ++rank) want.insert(want.end(), rank, rank);
  EXPECT_TRUE(
      holds(flatten(dist::all_gather(full({dist::rank(), 1}, dist::rank(), DType::f32))), want));
  EXPECT_TRUE(holds(dist::all_reduce(zeros({0, 2})), {0, 2}, {}));
}

TEST(Collectives, HappenOnceWhoeverReadsThem) {
  const double ranks = dist::world_size();
  const std::vector<Tensor> results = transaction([&] {
    const Tensor first = dist::all_reduce(ones({3})) * 2, second = dist::all_reduce(first);
    dist::all_reduce(ones({5}));
    if (dist::rank() == 0) eval(sum(second) + 1);
    return std::vector{first[0], second[0]};
  });
  EXPECT_TRUE(holds_scalar(results[0], 2 * ranks));
  EXPECT_TRUE(holds_scalar(results[1], 2 * ranks * ranks));
}

TEST(Collectives, RunInGraphsWithNamedSizesAndInLoops) {
  const auto gather =
      compile([](X x) { return dist::all_gather(x * 2); }, {{DType::f32, {"rows"}}});
  EXPECT_EQ(gather(ones({3})).size(0), 3 * dist::world_size());
  const auto step = [](X total, X row) { return std::pair(total + dist::all_reduce(row), row); };
  const auto loop = [&](X rows) { return scan(step, zeros({}), rows).first; };
  EXPECT_TRUE(holds_scalar(loop(ones({5})), 5.0 * dist::world_size()));
  EXPECT_TRUE(fails([&] { grad(loop)(ones({5})); }, {"scan", "collective"}));
}

TEST(Collectives, RefuseBadArguments) {
  EXPECT_TRUE(
      fails([] { dist::broadcast(ones({}), dist::world_size()); }, {"broadcast", "no rank"}));
  EXPECT_TRUE(fails([] { dist::all_gather(ones({})); }, {"all_gather", "no rows"}));
  EXPECT_TRUE(fails([] { compile([] { dist::barrier(); })(); }, {"barrier", "compile"}));
  if (dist::world_size() == 1) return;
  EXPECT_TRUE(fails([] { dist::reduce_scatter(ones({1})); }, {"reduce_scatter", "[1]", "divide"}));
}

}  // namespace
}  // namespace weft::test
