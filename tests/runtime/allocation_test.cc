// A program of its own, since it replaces operator new, through which the library allocates.

#include <weft/device.h>
#include <weft/update.h>

#include <atomic>
#include <cstdlib>
#include <new>

#include "support/checks.h"
#include "support/echo.h"
#include "support/models.h"

namespace {

std::atomic<long> allocations = 0;
std::atomic<long> frees = 0;

void* allocate(std::size_t size, std::align_val_t alignment) noexcept {
  ++allocations;
  const auto unit = static_cast<std::size_t>(alignment);
  return std::aligned_alloc(unit, ((size / unit) + 1) * unit);
}

void* allocate_or_throw(std::size_t size, std::align_val_t alignment) {
  void* memory = allocate(size, alignment);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void release(void* memory) noexcept {
  if (memory != nullptr) ++frees;
  std::free(memory);
}

constexpr std::align_val_t kDefault{__STDCPP_DEFAULT_NEW_ALIGNMENT__};

}  // namespace

// Every form, because a sanitizer's own would not forward to the basic one.
// clang-format off
void* operator new(std::size_t size) { return allocate_or_throw(size, kDefault); }
void* operator new(std::size_t size, std::align_val_t to) { return allocate_or_throw(size, to); }
void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return allocate(size, kDefault); }
void* operator new(std::size_t size, std::align_val_t to, const std::nothrow_t&) noexcept { return allocate(size, to); }
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, std::size_t) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { release(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { release(memory); }
void* operator new[](std::size_t size) { return allocate_or_throw(size, kDefault); }
void* operator new[](std::size_t size, std::align_val_t to) { return allocate_or_throw(size, to); }
void* operator new[](std::size_t size, const std::nothrow_t&) noexcept { return allocate(size, kDefault); }
void* operator new[](std::size_t size, std::align_val_t to, const std::nothrow_t&) noexcept { return allocate(size, to); }
void operator delete[](void* memory) noexcept { release(memory); }
void operator delete[](void* memory, std::size_t) noexcept { release(memory); }
void operator delete[](void* memory, std::align_val_t) noexcept { release(memory); }
void operator delete[](void* memory, std::size_t, std::align_val_t) noexcept { release(memory); }
// clang-format on

namespace weft::test {
namespace {

long allocations_in(detail::FunctionRef<void()> action) {
  const long before = allocations;
  action();
  return allocations - before;
}

template <class Model, class Optimizer>
long allocations_in_steady_state(std::int64_t batch, const auto& options) {
  const Model model;
  Optimizer optimizer(model, options);
  const auto step = compile(training_step(model, optimizer));
  const Tensor images = noise(Model::input_sizes(batch));
  const Tensor labels = random_labels(batch, kClasses);
  Tensor loss;
  const auto train = [&] {
    for (int done = 0; done < 4; ++done) {
      loss = step(images, labels);
      loss.item<float>();
    }
  };
  EXPECT_GT(allocations_in(train), 0) << "tracing allocates, so the counter is not working";
  return allocations_in(train);
}

class SteadyState : public testing::TestWithParam<int> {
  ScopedDevice device_{{"cpu"}};
  ScopedThreads threads_{GetParam()};
};

TEST_P(SteadyState, ALeNetStepAllocatesNothing) {
  const optim::SgdOptions options{.lr = 0.05, .momentum = 0.9};
  EXPECT_EQ((allocations_in_steady_state<LeNet, optim::Sgd>(100, options)), 0);
}

TEST_P(SteadyState, AnMlpStepAllocatesNothing) {
  EXPECT_EQ((allocations_in_steady_state<Mlp, optim::AdamW>(128, optim::AdamWOptions())), 0);
}

TEST_P(SteadyState, WritingIntoTheCallersMemoryAllocatesNothingAfterTheFirstCall) {
  const LeNet net;
  const auto classify =
      compile([&](const Tensor& x, const Tensor& scale) { return net(x) * scale; });
  const std::vector<float> images = noise(LeNet::input_sizes(16)).to_vector<float>();
  std::vector<float> scores(16 * kClasses);
  double scale = 1;
  const auto call = [&] {
    classify.into({MemoryView(scores.data(), {16, kClasses})},
                  MemoryView(images.data(), {16, 1, 28, 28}), scale++);
  };
  call();
  EXPECT_EQ(allocations_in(call), 0);
}

INSTANTIATE_TEST_SUITE_P(Threads, SteadyState, testing::Values(1, 3),
                         testing::PrintToStringParamName());

TEST(RunnerMemory, IsNeitherAllocatedNorFreedByARunOrAReset) {
  Echo echo;
  const auto calls_to_the_heap = [&] {
    const long before = allocations + frees;
    echo.play();
    return allocations + frees - before;
  };
  EXPECT_EQ(calls_to_the_heap(), 0);
  for (int load = 0; load < 3; ++load) {
    add_update(echo.mix.weight, ones({}));
    echo.runner.refresh_weights();
    EXPECT_EQ(calls_to_the_heap(), 0) << "after new weights";
  }
}

TEST(Caches, ANewScalarCostsNoNewPlan) {
  const Tensor x = counting({5});
  const auto cost_of = [&](double scalar) {
    return allocations_in([&] { eval(exp(x * scalar) + scalar); });
  };
  release_caches();
  const long planned = cost_of(0.3);
  const long repeated = cost_of(0.3);
  EXPECT_LT(repeated, planned);
  for (const double scalar : {0.4, 5.0, -7.0}) EXPECT_LE(cost_of(scalar), repeated) << scalar;
}

TEST(Caches, StopGrowingAndCanBeReleased) {
  const auto blocks_after = [](std::int64_t first_size, std::int64_t last_size) {
    for (std::int64_t size = first_size; size < last_size; ++size) eval(sum(ones({size})));
    return allocations - frees;
  };
  release_caches();
  const long empty = blocks_after(0, 0);
  const long filled = blocks_after(2, 1500) - empty;
  EXPECT_LT(blocks_after(1500, 3000) - empty, filled + (filled / 4));
  release_caches();
  EXPECT_LT(blocks_after(0, 0) - empty, filled / 4);
}

}  // namespace
}  // namespace weft::test
