#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/weft.h>

#include <array>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <functional>
#include <iostream>
#include <stdexcept>
#include <thread>

#include "io/files.h"
#include "support/checks.h"
#include "support/models.h"

namespace weft::test {
namespace {

/// Pictures with fresh noise on each pass.
struct Pictures {
  std::int64_t size() const { return count; }
  std::pair<Tensor, Tensor> get(std::int64_t index, Generator& random) const {
    return {noise({1, 4, 4}, index) + normal({1, 4, 4}, {.generator = &random}),
            full({}, index % 3)};
  }

  std::int64_t count = 8;
};

constexpr int kStepsInPass = 3;

/// A program with every kind of state. The seed stands for whatever a new process starts with.
class Training {
 public:
  explicit Training(std::uint64_t seed) : net_(make_net(seed)) {}

  /// Calls `observe` after each step, and before each pass.
  void run(int passes, const std::function<void()>& observe = [] {}) {
    const auto step = compile([&](const Tensor& images, const Tensor& labels) {
      const Tensor x = data::random_flip(data::random_crop(images, 4, {.padding = 1}));
      adam_.minimize([&] { return cross_entropy(net_(x, nn::train), labels); });
      average_.update();
    });
    while (batches_.epoch() < passes) {
      observe();
      for (const auto& [images, labels] : batches_) {
        step(images, labels);
        observe();
      }
    }
  }

  void save(const std::string& file) const {
    save_checkpoint(file, net_, adam_, average_, batches_);
  }
  void load(const std::string& file) { load_checkpoint(file, net_, adam_, average_, batches_); }
  Tensors state() const {
    return values_of(std::tie(net_, adam_, average_, batches_, default_generator()));
  }

 private:
  static nn::Sequential make_net(std::uint64_t seed) {
    manual_seed(seed);
    const auto flat = [](const Tensor& x) { return flatten(x, 1); };
    return nn::Sequential(nn::Conv2d(1, 2, 3), nn::BatchNorm(2), relu, flat, nn::Dropout(0.3),
                          nn::Linear(8, 3));
  }

  nn::Sequential net_;
  optim::Adam adam_{net_, {.lr = 0.05}, {.schedule = optim::warm_up(2, optim::cosine_decay(60))}};
  optim::MovingAverage average_{net_, 0.9};
  data::Batches<2> batches_{Pictures(), {.batch_size = 3, .shuffle = true, .workers = 2}};
};

Tensors state_after(int passes) {
  Training training(0);
  training.run(passes);
  return training.state();
}

Tensors state_resumed_from(const std::string& file, int passes) {
  Training training(99);
  training.load(file);
  training.run(passes);
  return training.state();
}

using Checkpoints = InScratchFolder;

TEST_F(Checkpoints, ResumeToTheSameBitsFromEveryStep) {
  constexpr int kPasses = 2;
  const Tensors expected = state_after(kPasses);
  Training training(0);
  int saved = 0;
  training.run(kPasses, [&] { training.save(path(std::to_string(saved++))); });
  EXPECT_TRUE(same_bits(training.state(), expected));
  EXPECT_EQ(saved, kPasses * (kStepsInPass + 1));
  for (int i = 0; i < saved; ++i)
    EXPECT_TRUE(same_bits(state_resumed_from(path(std::to_string(i)), kPasses), expected)) << i;
}

TEST_F(Checkpoints, ResumeBatchesOfTensorsInTheObjectThatSavedThem) {
  Generator random(1);
  data::Batches batches(
      {arange(7)}, {.batch_size = 2, .shuffle = true, .drop_last = true, .generator = &random});
  const auto rest = [&] {
    Tensors rows;
    for (const auto& [x] : batches) rows.push_back(x);
    return rows;
  };
  const Tensors whole = rest();
  random = Generator(1);
  EXPECT_TRUE(same_bits((*batches.begin())[0], whole[0]));
  // Loading changes no value here, and yet the pass must go on.
  save_checkpoint(path("run"), batches, random);
  load_checkpoint(path("run"), batches, random);
  EXPECT_TRUE(same_bits(rest(), {whole[1], whole[2]}));
  EXPECT_EQ(batches.epoch(), 2);
}

TEST_F(Checkpoints, HoldAChangedLearningRateAndTheHistoryOfLbfgs) {
  const Variable w(floats({3, -1}));
  optim::Sgd sgd(w);
  optim::Lbfgs lbfgs(w, {.max_iter = 3, .history_size = 2});
  const auto descend = [&](optim::Lbfgs& optimizer) {
    optimizer.minimize([&] { return sum(pow(w, 4) * floats({1, 5})); });
    return w.value();
  };
  descend(lbfgs);
  sgd.set_lr(0.5);
  save_checkpoint(path("run"), w, sgd, lbfgs);
  const Tensor expected = descend(lbfgs);
  optim::Sgd new_sgd(w);
  optim::Lbfgs new_lbfgs(w, {.max_iter = 3, .history_size = 2});
  load_checkpoint(path("run"), w, new_sgd, new_lbfgs);
  EXPECT_EQ(new_sgd.lr(), 0.5);
  EXPECT_TRUE(same_bits(descend(new_lbfgs), expected));
}

TEST_F(Checkpoints, LoadOntoTheDeviceOfEachPart) {
  const nn::Linear saved(2, 3);
  nn::Linear moved(2, 3);
  nn::to(moved, "reference");
  save_checkpoint(path("run"), saved);
  load_checkpoint(path("run"), moved);
  EXPECT_TRUE(same_bits(values_of(moved), values_of(saved)));
  EXPECT_EQ(moved.weight.value().device(), "reference");
}

TEST_F(Checkpoints, RefuseAnotherVersionAndPlainWeights) {
  nn::Linear layer(2, 3);
  save_checkpoint(path("run"), layer);
  EXPECT_TRUE(fails([&] { load(path("run"), layer); }, {path("run"), "use load_checkpoint"}));
  TensorMap tensors = load_tensors(path("run"));
  EXPECT_TRUE(holds_scalar(tensors.at("weft.checkpoint_version"), 1));
  tensors["weft.checkpoint_version"] = full({}, 2);
  save_tensors(path("run"), tensors);
  EXPECT_TRUE(fails([&] { load_checkpoint(path("run"), layer); }, {path("run"), "version 2"}));
  save(path("weights"), layer);
  EXPECT_TRUE(fails([&] { load_checkpoint(path("weights"), layer); }, {"no checkpoint"}));
  EXPECT_TRUE(fails([&] { load_checkpoint(path("absent"), layer); }, {path("absent")}));
}

TEST_F(Checkpoints, RefuseOtherPartsAndChangeNothing) {
  const nn::Linear saved(2, 3);
  save_checkpoint(path("run"), saved, optim::Adam(saved));
  nn::Linear layer(2, 3);
  optim::Adam adam(layer, {.lr = 7});
  optim::Sgd sgd(layer);
  const auto state = [&] { return values_of(std::tie(layer, adam, sgd, default_generator())); };
  const Tensors before = state();
  EXPECT_TRUE(
      fails([&] { load_checkpoint(path("run"), adam, layer); }, {"order", "missing \"1.weight\""}));
  EXPECT_TRUE(fails([&] { load_checkpoint(path("run"), layer, sgd); }, {"unexpected", "exp_avg"}));
  EXPECT_TRUE(fails([&] { load_checkpoint(path("run"), layer); }, {"unexpected \"1.lr\""}));
  cut_off(path("run"), 1);
  EXPECT_TRUE(fails([&] { load_checkpoint(path("run"), layer, adam); }, {path("run")}));
  EXPECT_TRUE(same_bits(state(), before));
}

TEST_F(Checkpoints, RefuseToGoOnWithAPassOverOtherData) {
  const data::Batches eight(Pictures{8});
  eight.begin();
  save_checkpoint(path("run"), eight);
  data::Batches nine(Pictures{9});
  load_checkpoint(path("run"), nine);
  EXPECT_TRUE(fails([&] { nine.begin(); }, {"Batches", "row 1 of 8", "9 rows"}));
}

class KilledTraining : public InScratchFolder {
 protected:
  static constexpr int kPasses = 20;

  std::string file() const { return path("run.safetensors"); }

  /// Resumes in a child, which saves at each step and never ends by itself. It calls `on_progress`
  /// once it has saved a new step.
  pid_t start_child(const std::function<void()>& on_progress) const {
    const pid_t child = fork();
    if (child < 0) throw std::runtime_error("cannot fork");
    if (child > 0) return child;
    try {
      alarm(60);  // In case its parent is gone.
      keep_training(on_progress);
      pause();
    } catch (const std::exception& error) {
      std::cerr << error.what() << '\n';
    }
    std::_Exit(1);
  }

  static bool dies_of_sigkill(pid_t child) {
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFSIGNALED(status) &&
           WTERMSIG(status) == SIGKILL;
  }

  /// The system stops a write at this share of the file, with a signal.
  void kill_child_while_it_saves(double share) const {
    EXPECT_TRUE(dies_of_sigkill(start_child([&] {
      std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
      const auto bytes = static_cast<rlim_t>(share * std::filesystem::file_size(file()));
      const rlimit limit{bytes, bytes};
      setrlimit(RLIMIT_FSIZE, &limit);
    })));
  }

  void kill_child_after(std::chrono::microseconds delay) const {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    const pid_t child = start_child([&] { close(ends[1]); });
    close(ends[1]);
    char nothing = 0;
    EXPECT_EQ(read(ends[0], &nothing, 1), 0);
    close(ends[0]);
    std::this_thread::sleep_for(delay);
    kill(child, SIGKILL);
    EXPECT_TRUE(dies_of_sigkill(child));
  }

  /// A kill leaves at most a hidden draft beside the checkpoint.
  void expect_only_drafts(int most) const {
    EXPECT_LE(file_count(), 1 + most);
    for (const auto& entry : std::filesystem::directory_iterator(folder())) {
      const std::string name = entry.path().filename();
      EXPECT_TRUE(entry.path() == file() || (name.starts_with(".weft-") && name.ends_with(".tmp")))
          << name;
    }
  }

 private:
  void keep_training(const std::function<void()>& on_progress) const {
    Training training(0);
    if (std::filesystem::exists(file())) training.load(file());
    // The third save comes after a step, even from the last batch of a pass.
    constexpr int kSavesToProgress = 3;
    int saves = 0;
    training.run(kPasses, [&] {
      training.save(file());
      if (++saves == kSavesToProgress) on_progress();
    });
    if (saves < kSavesToProgress) on_progress();
  }

  /// A child has none of its parent's threads.
  ScopedThreads one_thread_{1};
};

TEST_F(KilledTraining, ResumesToTheSameBits) {
  WEFT_NEEDS(kProcesses);
  const Tensors expected = state_after(kPasses);
  int kills = 0;
  for (const double share : {0.0, 0.5, 0.999}) {
    kill_child_while_it_saves(share);
    expect_only_drafts(++kills);
  }
  Dice dice(0);
  for (int i = 0; i < 6; ++i) {
    kill_child_after(std::chrono::microseconds(dice.between(0, 3000)));
    expect_only_drafts(++kills);
  }
  EXPECT_TRUE(same_bits(state_resumed_from(file(), kPasses), expected));
}

}  // namespace
}  // namespace weft::test
