// Each rank also trains alone on the whole batches, and compares the two runs.

#include <weft/dist.h>
#include <weft/weft.h>

#include <algorithm>
#include <filesystem>

#include "support/checks.h"
#include "support/models.h"

namespace weft::test {
namespace {

using X = const Tensor&;
using Options = std::optional<dist::DataParallelOptions>;

struct Net {
  explicit Net(bool has_norm) {
    if (has_norm) norm.emplace(4);
  }

  Tensor operator()(X x) const {
    const Tensor y = norm ? (*norm)(conv(x), nn::train) : conv(x);
    return head(flatten(tanh(y), 1));
  }
  /// The last factor would be NaN for a rank with no rows.
  Tensor loss(X x, X labels) const { return cross_entropy((*this)(x), labels) * exp(boldness); }

  nn::Conv2d conv{2, 4, 3, {.padding = 1, .bias = false}};
  std::optional<nn::BatchNorm> norm;
  nn::Linear head{4 * 5 * 5, 3};
  Variable boldness{zeros({})};
  WEFT_FIELDS(conv, norm, head, boldness)
};

/// Batches of 10 do not divide among 4 ranks, and the last has one row.
data::Batches<2> make_batches() {
  return data::Batches({noise({31, 2, 5, 5}) + 3, random_labels(31, 3)},
                       {.batch_size = 10, .shuffle = true});
}

template <class Rule>
struct Training {
  /// With no options it is alone.
  explicit Training(const Options& options, bool has_norm = false,
                    const optim::Controls& controls = {})
      : net((manual_seed(1), has_norm)), optimizer(net, {.lr = 0.02}, controls) {
    if (!options) return;
    dist::data_parallel(optimizer, *options);
    dist::shard(batches);
  }

  Tensor step(X x, X labels) {
    return optimizer.minimize([&] { return net.loss(x, labels); });
  }

  /// Each loss, and then each variable.
  Tensors follow(const std::function<Tensor(X, X)>& one_step, int epochs = 2) {
    Tensors seen;
    for (int epoch = 0; epoch < epochs; ++epoch) {
      for (auto [x, labels] : batches) seen.push_back(one_step(x, labels));
    }
    std::ranges::copy(values_of(net), std::back_inserter(seen));
    return seen;
  }
  Tensors train(int epochs = 2, const CompileOptions& options = {}) {
    return follow(compile([&](X x, X labels) { return step(x, labels); }, options), epochs);
  }

  Net net;
  Rule optimizer;
  data::Batches<2> batches = make_batches();
};

void expect_close(const Tensors& got, const Tensors& want) {
  ASSERT_EQ(got.size(), want.size());
  for (std::size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(matches(got[i], want[i], 1e-5)) << i;
}

void expect_same_on_all_ranks(const Tensors& values) {
  for (const Tensor& value : values) EXPECT_TRUE(same_bits(value, dist::broadcast(value)));
}

/// `train` takes a Training.
template <class Rule>
void expect_follows(const dist::DataParallelOptions& options, const auto& train,
                    const optim::Controls& controls = {}) {
  Training<Rule> alone(std::nullopt, options.sync_batch_norm, controls);
  const Tensors want = train(alone);
  Training<Rule> together(options, options.sync_batch_norm, controls);
  const Tensors got = train(together);
  expect_close(got, want);
  expect_same_on_all_ranks(got);
}

const auto compiled = [](auto& run) { return run.train(); };

TEST(DataParallel, SgdFollowsOneProcessThroughUnevenAndEmptyShards) {
  expect_follows<optim::Sgd>({.bucket_bytes = 1000}, compiled);
}

TEST(DataParallel, SynchronizedBatchNormFollows) {
  expect_follows<optim::Sgd>({.sync_batch_norm = true}, compiled);
  expect_follows<optim::Sgd>({.sync_batch_norm = true}, [](auto& run) {
    return run.follow([&](X x, X labels) { return run.step(x, labels); });
  });
}

TEST(DataParallel, ShardedStateFollowsWithClippingAndNormsOfWholeVariables) {
  expect_follows<optim::Lamb>({.shard_state = true}, compiled, {.max_grad_norm = 0.5});
}

TEST(DataParallel, ShardedStateIsKeptOnce) {
  const auto elements_in = [](const auto& module) {
    std::int64_t count = 0;
    for (const Tensor& value : values_of(module))
      count += value.rank() > 0 && value.dtype() == DType::f32 ? value.numel() : 0;
    return count - 2;  // Each rank has a loss scale.
  };
  const Training<optim::Adam> alone(std::nullopt), sharded({{.shard_state = true}});
  EXPECT_TRUE(holds_scalar(dist::all_reduce(full({}, elements_in(sharded.optimizer))),
                           elements_in(alone.optimizer)));
  EXPECT_TRUE(
      fails([&] { save("unused.safetensors", sharded.optimizer); }, {"sharded", "checkpoint"}));
}

TEST(DataParallel, OwnGradientsAreClippedAsOneAndAccumulatedByRows) {
  expect_follows<optim::Sgd>({}, [](auto& run) {
    return run.follow([&](X x, X labels) {
      Gradients gradients = grad([&](const Net& net) { return net.loss(x, labels); })(run.net);
      Tensor length = optim::clip_grad_norm(gradients, 0.5);
      run.optimizer.update(gradients);
      return length;
    });
  });
  expect_follows<optim::Sgd>({}, [](auto& run) {
    optim::Accumulator accumulator(run.net);
    int count = 0;
    return run.follow([&](X x, X labels) {
      accumulator.add([&] { return run.net.loss(x, labels); });
      if (++count % 2 == 0) run.optimizer.update(accumulator.take());
      return run.net.head.weight.value();
    });
  });
}

TEST(DataParallel, ALossOverSomeLabelsIsWeighedByTheirCount) {
  expect_follows<optim::Sgd>({}, [](auto& run) {
    return run.follow(compile([&](X x, X labels) {
      const Tensor kept = labels != 0;
      dist::weigh_loss(sum(kept));
      return run.optimizer.minimize([&] {
        const Tensor terms = logsumexp(run.net(x), 1) * kept;
        return sum(terms) / maximum(sum(kept), 1);
      });
    }));
  });
}

TEST(DataParallel, AValidationPassLeavesTheBatchItsWeight) {
  data::Batches other = dist::shard(data::Batches({counting({3})}, {.batch_size = 3}));
  expect_follows<optim::Sgd>({}, [&](auto& run) {
    return run.follow(
        [&](X x, X labels) {
          for (auto [y] : other)
            EXPECT_TRUE(holds_scalar(dist::batch_mean(mean(y)), 1, kFewRoundings));
          return run.step(x, labels);
        },
        1);
  });
}

TEST(DataParallel, AnIteratorMayStartAgain) {
  expect_follows<optim::Sgd>({}, [](auto& run) {
    Tensors losses;
    for (auto next = run.batches.begin(); losses.size() < 10; ++next) {
      if (next == run.batches.end()) next = run.batches.begin();
      losses.push_back(run.step((*next)[0], (*next)[1]));
    }
    return losses;
  });
}

TEST(DataParallel, ARankMayNormalizeOneRowButMayNotTrainAlone) {
  const nn::BatchNorm norm(2), other(2);
  auto sgd = dist::data_parallel(optim::Sgd(norm));
  optim::Sgd unwrapped(other);
  for (auto batch :
       dist::shard(data::Batches({noise({dist::world_size(), 2})}, {.batch_size = 8}))) {
    EXPECT_TRUE(holds_scalar(sgd.minimize([&] { return mean(norm(batch[0], nn::train)); }), 0));
    EXPECT_TRUE(fails([&] { unwrapped.minimize([&] { return sum(*other.bias); }); },
                      {"sharded", "data_parallel"}));
  }
}

TEST(DataParallel, RanksStartFromRankZeroAndShareItsStatisticsButNotItsDropout) {
  manual_seed(dist::rank());
  const Net net(true);
  auto sgd = dist::data_parallel(optim::Sgd(net));
  EXPECT_TRUE(fails([&] { dist::data_parallel(sgd); }, {"already"}));
  manual_seed(0);
  const auto [loss, mask] = sgd.minimize([&] {
    return std::pair(net.loss(noise({4, 2, 5, 5}, dist::rank()), random_labels(4, 3)),
                     dropout(ones({64}), 0.5, nn::train));
  });
  expect_same_on_all_ranks(values_of(net));
  EXPECT_EQ(equal(mask, dist::broadcast(mask)), dist::rank() == 0);

  const nn::Linear extra(1, 1);
  optim::Sgd unwrapped(std::tie(net, extra));
  EXPECT_TRUE(fails([&] { unwrapped.minimize([&] { return sum(extra.weight); }); },
                    {"1.weight", "data_parallel"}));
}

TEST(DataParallel, ABudgetChangesNoBitsAndRepeatsNoExchange) {
  const dist::DataParallelOptions options{.sync_batch_norm = true};
  const Tensors want = Training<optim::Sgd>(options, true).train();
  Training<optim::Sgd> run(options, true);
  const auto loss = checkpoint([&](X x, X labels) { return run.net.loss(x, labels); });
  const auto step = [&](X x, X labels) {
    return run.optimizer.minimize([&] { return loss(x, labels); });
  };
  EXPECT_TRUE(same_bits(run.follow(compile(step, {.memory_budget = 1 << 20})), want));
}

TEST(DataParallel, BucketsSetOutBeforeTheBackwardPassEnds) {
  Training<optim::Sgd> run({{.bucket_bytes = 1000}});
  const std::vector<std::string> kernels = trace([&](X x, X labels) { return run.step(x, labels); },
                                                 {{DType::f32, {8, 2, 5, 5}}, {DType::i64, {8}}})
                                               .plan()
                                               .kernels;
  const auto last_gradient = std::ranges::find(kernels, "conv_weight_grad");
  EXPECT_EQ(std::count(kernels.begin(), last_gradient, "all_reduce"),
            2);  // The loss, and the head.
  EXPECT_EQ(std::count(kernels.begin(), last_gradient, "await"), 0);
  EXPECT_EQ(std::count(last_gradient, kernels.end(), "all_reduce"), 1);
}

class Checkpoints : public testing::Test {
 protected:
  ~Checkpoints() override { std::filesystem::remove(path); }

  /// Each rank has another, since only rank 0's is used.
  const std::string path = testing::TempDir() + "weft" + std::to_string(std::random_device()());
};

TEST_F(Checkpoints, ShardedStateResumesWithTheSameBitsAndOpensInOneProcess) {
  Training<optim::AdamW> first({{.shard_state = true}});
  first.train(1);
  save_checkpoint(path, first.net, first.optimizer, first.batches);
  const Tensors want = first.train(1);

  Training<optim::AdamW> resumed({{.shard_state = true}});
  load_checkpoint(path, resumed.net, resumed.optimizer, resumed.batches);
  EXPECT_TRUE(same_bits(resumed.train(1), want));
  if (dist::rank() != 0) return;
  Training<optim::AdamW> alone(std::nullopt);
  load_checkpoint(path, alone.net, alone.optimizer, alone.batches);
  expect_close(alone.train(1), want);
}

TEST_F(Checkpoints, HoldTheGradientsThatAllRanksHaveAccumulated) {
  expect_follows<optim::Sgd>({}, [&](auto& run) {
    optim::Accumulator before(run.net), after(run.net);
    run.follow([&](X x, X labels) { return before.add([&] { return run.net.loss(x, labels); }); },
               1);
    save_checkpoint(path, run.net, before);
    load_checkpoint(path, run.net, after);
    run.optimizer.update(after.take());
    return values_of(run.net);
  });
}

TEST_F(Checkpoints, AreWrittenButReportRanksThatHaveDriftedApart) {
  if (dist::world_size() == 1) GTEST_SKIP();
  Training<optim::Sgd> run(dist::DataParallelOptions{});
  if (dist::rank() == 0) run.optimizer.set_lr(0.1);
  run.train(1);
  EXPECT_TRUE(fails([&] { save_checkpoint(path, run.net); }, {"0.conv.weight", "rank 1"}));
  load_checkpoint(path, run.net);
  expect_same_on_all_ranks(values_of(run.net));
}

TEST_F(Checkpoints, AnErrorReachesEveryRankAndChangesNothing) {
  Training<optim::AdamW> run({{.shard_state = true}});
  const Tensors before = values_of(run.optimizer);
  EXPECT_TRUE(fails([&] { save_checkpoint(path + "/missing/file", run.net, run.optimizer); },
                    {"missing/file"}));
  EXPECT_TRUE(fails([&] { load_checkpoint(path, run.net, run.optimizer); }, {"load_checkpoint"}));
  EXPECT_TRUE(same_bits(values_of(run.optimizer), before));
}

}  // namespace
}  // namespace weft::test
