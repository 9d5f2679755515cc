// A program of its own, since it replaces operator new, through which the library allocates.

#include <atomic>
#include <cstdlib>
#include <new>

#include "support/checks.h"
#include "support/models.h"

namespace {

std::atomic<long> allocations = 0;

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

constexpr std::align_val_t kDefault{__STDCPP_DEFAULT_NEW_ALIGNMENT__};

}  // namespace

// Every form, because a sanitizer's own would not forward to the basic one.
// clang-format off
void* operator new(std::size_t size) { return allocate_or_throw(size, kDefault); }
void* operator new(std::size_t size, std::align_val_t to) { return allocate_or_throw(size, to); }
void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return allocate(size, kDefault); }
void* operator new(std::size_t size, std::align_val_t to, const std::nothrow_t&) noexcept { return allocate(size, to); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }
void* operator new[](std::size_t size) { return allocate_or_throw(size, kDefault); }
void* operator new[](std::size_t size, std::align_val_t to) { return allocate_or_throw(size, to); }
void* operator new[](std::size_t size, const std::nothrow_t&) noexcept { return allocate(size, kDefault); }
void* operator new[](std::size_t size, std::align_val_t to, const std::nothrow_t&) noexcept { return allocate(size, to); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t) noexcept { std::free(memory); }
void operator delete[](void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete[](void* memory, std::size_t, std::align_val_t) noexcept { std::free(memory); }
// clang-format on

namespace weft::test {
namespace {

template <class Model, class Optimizer>
long allocations_in_steady_state(std::int64_t batch, const auto& options) {
  const Model model;
  Optimizer optimizer(model, options);
  const auto step = compile(training_step(model, optimizer));
  const Tensor images = noise(Model::input_sizes(batch));
  const Tensor labels = random_labels(batch, kClasses);
  Tensor loss;
  const auto allocations_in = [&](int steps) {
    const long before = allocations;
    for (int done = 0; done < steps; ++done) {
      loss = step(images, labels);
      loss.item<float>();
    }
    return allocations - before;
  };
  EXPECT_GT(allocations_in(3), 0) << "tracing allocates, so the counter is not working";
  return allocations_in(10);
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

INSTANTIATE_TEST_SUITE_P(Threads, SteadyState, testing::Values(1, 3),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace weft::test
