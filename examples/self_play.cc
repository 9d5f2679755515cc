// Learns tic-tac-toe by playing itself. Search threads play games with the published network, while
// a trainer teaches its own copy the values that they found, and publishes it after each round.
//
//     self_play [ROUNDS]

#include <weft/weft.h>

#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>

#include "arguments.h"
#include "tic_tac_toe.h"

using namespace weft;

namespace {

constexpr int kSearchThreads = 2, kPositionsPerRound = 512, kStepsPerRound = 50;

/// From boards [..., 9] to their values for the player to move.
struct ValueNet {
  nn::Sequential mlp{nn::Linear(18, 96), relu, nn::Linear(96, 48), relu, nn::Linear(48, 1)};
  WEFT_FIELDS(mlp)

  Tensor operator()(const Tensor& boards) const {
    return squeeze(tanh(mlp(concat({relu(boards), relu(-boards)}, -1))), -1);
  }
};

/// Any number of threads may call the result, and each call sees one version of the weights.
auto judge_by(const ValueNet& net) {
  const auto evaluate = compile([&net](const Tensor& board) { return net(board); });
  return
      [evaluate](const Board& board) { return evaluate(tensor(board.data(), {9})).item<float>(); };
}

/// Carries positions from the search threads to the trainer.
class Experience {
 public:
  void add(const Board& board, float value) {
    const std::scoped_lock lock(mutex_);
    cells_.insert(cells_.end(), board.begin(), board.end());
    values_.push_back(value);
    if (values_.size() >= kPositionsPerRound) filled_.notify_one();
  }

  /// Waits for a round's worth of new boards and their values.
  std::pair<Tensor, Tensor> take() {
    std::unique_lock lock(mutex_);
    filled_.wait(lock, [&] { return values_.size() >= kPositionsPerRound; });
    std::pair taken(tensor(cells_.data(), {kPositionsPerRound, 9}),
                    tensor(values_.data(), {kPositionsPerRound}));
    cells_.clear();
    values_.clear();
    return taken;
  }

 private:
  std::mutex mutex_;
  std::condition_variable filled_;
  std::vector<float> cells_, values_;
};

/// Half the moves are random, so that the network also meets the positions of bad play.
void play_itself(const auto& judge, std::mt19937& dice, Experience& experience) {
  for (Board board{}; !outcome(board);) {
    const Choice best = search(board, 2, judge);
    experience.add(board, best.value);
    board = dice() % 2 == 0 ? best.next : random_move(board, dice);
  }
}

void train(ValueNet& published, int rounds) {
  const auto judge = judge_by(published);
  Experience experience;
  std::vector<std::jthread> searchers;
  for (int seed = 0; seed < kSearchThreads; ++seed) {
    searchers.emplace_back([&, seed](const std::stop_token& stop) {
      for (std::mt19937 dice(seed); !stop.stop_requested();) play_itself(judge, dice, experience);
    });
  }

  ValueNet learner = nn::clone(published);
  optim::Adam adam(learner, {.lr = 0.01},
                   {.schedule = optim::linear_decay(rounds * kStepsPerRound)});
  const auto step = compile([&](const Tensor& boards, const Tensor& values) {
    const Tensor rows = randint(0, kPositionsPerRound, {128});
    adam.minimize([&] { return mse_loss(learner(take(boards, rows)), take(values, rows)); });
  });
  for (int turn = 0; turn < rounds; ++turn) {
    const auto [boards, values] = experience.take();
    for (int i = 0; i < kStepsPerRound; ++i) step(boards, values);
    copy_weights(published, learner);
  }
}

/// The network looks only at its own next move, so that the score is not the search's.
void play_random_player(const char* when, const ValueNet& net) {
  constexpr int kGames = 1000;
  const auto judge = judge_by(net);
  std::mt19937 dice;
  int won = 0, lost = 0;
  for (int game = 0; game < kGames; ++game) {
    Board board{};
    bool nets_turn = game % 2 == 0;
    for (; !outcome(board); nets_turn = !nets_turn)
      board = nets_turn ? search(board, 1, judge).next : random_move(board, dice);
    if (outcome(board) == -1) ++(nets_turn ? lost : won);
  }
  std::printf("%s: won %d, drew %d, lost %d against a random player\n", when, won,
              kGames - won - lost, lost);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 2) throw Error("usage: self_play [ROUNDS]");
  const int rounds = argc > 1 ? parse_count(argv[1]) : 100;
  set_num_threads(1);  // The program's own threads keep the cores busy.
  ValueNet net;
  play_random_player("before", net);
  train(net, rounds);
  play_random_player("after", net);
} catch (const std::exception& error) {
  std::fprintf(stderr, "self_play: %s\n", error.what());
  return 1;
}
