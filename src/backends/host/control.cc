#include "backends/host/control.h"

#include <weft/ops/create.h>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/os.h"
#include "core/util.h"

namespace weft::host {
namespace {

using std::int64_t;

void check_whole(const ir::Check& op, double value) {
  if (value != std::trunc(value) || std::isinf(value))
    fail(op.user, "{} is {}, but must be a whole number for an integer variable", op.noun, value);
}

class LoopExecutable final : public plan::Executable {
 public:
  LoopExecutable(const plan::Kernel& kernel, std::unique_ptr<plan::Executable> body)
      : loop_(std::get<plan::Loop>(kernel.op)),
        body_(std::move(body)),
        inputs_(kernel.inputs.size()) {
    loop_.body = nullptr;
    for (int i = 0; i < loop_.carries; ++i) carry_bytes_.push_back(kernel.outputs[i].bytes());
    const auto add_operand = [&](const plan::View& view, bool has_rows) {
      row_bytes_.push_back(has_rows && loop_.steps > 0 ? view.bytes() / loop_.steps : 0);
    };
    for (int i = 0; i < std::ssize(kernel.inputs); ++i)
      add_operand(kernel.inputs[i], i >= loop_.carries && i < loop_.carries + loop_.sequences);
    for (int i = 0; i < std::ssize(kernel.outputs); ++i)
      add_operand(kernel.outputs[i], i >= loop_.carries);
  }

  int64_t memory_bytes(int threads) const override {
    return addresses_bytes() + body_->memory_bytes(threads);
  }

  void run(std::span<std::byte* const> operands, std::byte* memory, int threads) const override {
    const std::span addresses(reinterpret_cast<std::byte**>(memory), operands.size());
    // Each carry lives in its output from the start.
    for (int i = 0; i < loop_.carries; ++i)
      std::copy_n(operands[i], carry_bytes_[i], operands[inputs_ + i]);
    for (int64_t step = 0; step < loop_.steps; ++step) {
      const int64_t row = loop_.reverse ? loop_.steps - 1 - step : step;
      for (std::size_t i = 0; i < operands.size(); ++i)
        addresses[i] = operands[i] + (row * row_bytes_[i]);
      std::copy_n(operands.data() + inputs_, loop_.carries, addresses.begin());
      body_->run(addresses, memory + addresses_bytes(), threads);
    }
  }

 private:
  int64_t addresses_bytes() const {
    return round_up(std::ssize(row_bytes_) * int64_t{sizeof(std::byte*)}, os::kCacheLine);
  }

  plan::Loop loop_;
  std::unique_ptr<plan::Executable> body_;
  std::size_t inputs_;
  Extents carry_bytes_, row_bytes_;
};

}  // namespace

Runnable prepare_check(const plan::Kernel& kernel) {
  const auto& op = std::get<ir::Check>(kernel.op);
  const int64_t count = kernel.inputs[0].layout.numel();
  if (kernel.inputs[0].dtype == DType::f64) {
    return {[=](const Task& task) {
      for (int64_t i = 0; i < count; ++i)
        check_whole(op, task.operand<double>(1)[i] = task.operand<double>(0)[i]);
    }};
  }
  return {[=, size = op.shape[0].value(), length = op.shape[1].value()](const Task& task) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t value = task.operand<int64_t>(1)[i] = task.operand<int64_t>(0)[i];
      if (value >= 0 && value <= size - length) continue;
      fail(op.user, "the {} {} is out of range{} an axis of size {}", op.noun, value,
           length > 1 ? fmt::format(" for {} entries of", length) : " for", size);
    }
  }};
}

Runnable prepare_callback(const plan::Kernel& kernel) {
  return {[fn = std::get<ir::Callback>(kernel.op).fn, x = kernel.inputs[0]](const Task& task) {
    (*fn)(from_bytes({task.operands[0], static_cast<std::size_t>(x.bytes())}, x.shape(), x.dtype));
    *task.operands[2] = {};
  }};
}

std::unique_ptr<plan::Executable> prepare_loop(const plan::Kernel& kernel,
                                               std::unique_ptr<plan::Executable> body) {
  return std::make_unique<LoopExecutable>(kernel, std::move(body));
}

}  // namespace weft::host
