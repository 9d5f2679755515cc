// Trains, with a checkpoint after every fifth step, and prints each loss. The argument names what
// goes wrong, for faults.sh.

#include <weft/dist.h>
#include <weft/weft.h>

#include <csignal>
#include <filesystem>
#include <iostream>

using namespace weft;

namespace {

void train(const std::string& fault) {
  const bool is_odd_one = dist::rank() == 1;
  const Tensor inputs = normal({fault == "data" && is_odd_one ? 49 : 50, 8});
  nn::Linear net(8, fault == "model" && is_odd_one ? 2 : 1);
  auto adam = dist::data_parallel(optim::Adam(net, {.lr = 0.1}), {.shard_state = true});
  auto batches = dist::shard(data::Batches({inputs}, {.batch_size = 7, .shuffle = true}));
  Variable steps(zeros({}, DType::i64));
  if (std::filesystem::exists("checkpoint"))
    load_checkpoint("checkpoint", net, adam, batches, steps);

  const auto step = compile([&](const Tensor& x) {
    steps.assign(steps + 1);
    return adam.minimize([&] { return mse_loss(net(x), sum(x, 1, {.keepdims = true})); });
  });
  bool has_skipped = false;
  while (batches.epoch() < 3) {
    for (auto [x] : batches) {
      if (fault == "skip" && is_odd_one && !std::exchange(has_skipped, true)) continue;
      const auto loss = step(x).item<float>();
      const auto count = steps.value().item<int>();
      if (dist::rank() == 0) std::cout << "loss " << count << ' ' << loss << '\n' << std::flush;
      if (count % 5 == 0 && !(fault == "lone_save" && is_odd_one))
        save_checkpoint("checkpoint", net, adam, batches, steps);
      if (count != 12 || !is_odd_one) continue;
      if (fault == "kill") std::raise(SIGKILL);
      if (fault == "freeze") std::raise(SIGSTOP);
      if (fault == "leave") return;
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  train(argc > 1 ? argv[1] : "");
} catch (const std::exception& error) {
  std::cerr << std::string(error.what()) + '\n';
  return 1;
}
