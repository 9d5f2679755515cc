#include "backends/host/control.h"

#include <weft/ops/create.h>

#include <algorithm>
#include <cmath>

#include "backends/host/indices.h"
#include "core/os.h"
#include "core/util.h"

namespace weft::host {
namespace {

using std::int64_t;

class LoopRoutine final : public Routine {
 public:
  LoopRoutine(const plan::Kernel& kernel, std::unique_ptr<Routine> body)
      : loop_(std::get<plan::Loop>(kernel.op)),
        body_(std::move(body)),
        inputs_(kernel.inputs.size()) {
    loop_.body = nullptr;
    for (int i = 0; i < loop_.carries; ++i) carry_bytes_.push_back(kernel.outputs[i].bytes());
    for (std::size_t i = 0; i < inputs_ + kernel.outputs.size(); ++i)
      row_bytes_.push_back(bytes_in_row(kernel, i));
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
  int64_t addresses_bytes() const { return room_for_addresses(row_bytes_.size()); }

  plan::Loop loop_;
  std::unique_ptr<Routine> body_;
  std::size_t inputs_;
  Extents carry_bytes_, row_bytes_;
};

}  // namespace

int64_t room_for_addresses(std::size_t count) {
  return round_up(static_cast<int64_t>(count * sizeof(std::byte*)), os::kCacheLine);
}

Runnable prepare_check(const plan::Kernel& kernel) {
  const auto& op = std::get<ir::Check>(kernel.op);
  const int64_t count = kernel.inputs[0].layout.numel();
  if (kernel.inputs[0].dtype == DType::boolean) {
    return {[=](const Task& task) {
      for (int64_t i = 0; i < count; ++i) {
        const bool holds = task.operand<bool>(1)[i] = task.operand<bool>(0)[i];
        if (!holds) fail(op.user, "{}", op.noun);
      }
    }};
  }
  if (kernel.inputs[0].dtype == DType::f64) {
    return {[=](const Task& task) {
      for (int64_t i = 0; i < count; ++i) {
        const double value = task.operand<double>(1)[i] = task.operand<double>(0)[i];
        if (value != std::trunc(value) || std::isinf(value))
          fail_as_not_whole(op.user, op.noun, value);
      }
    }};
  }
  return {[=, size = op.shape[0].value(), length = op.shape[1].value()](const Task& task) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t value = task.operand<int64_t>(1)[i] = task.operand<int64_t>(0)[i];
      if (value < 0 || value > size - length)
        fail_as_out_of_range(op.user, op.noun, value, size, length);
    }
  }};
}

Runnable prepare_callback(const plan::Kernel& kernel) {
  return {[fn = std::get<ir::Callback>(kernel.op).fn, x = kernel.inputs[0]](const Task& task) {
    (*fn)(from_bytes({task.operands[0], static_cast<std::size_t>(x.bytes())}, x.shape(), x.dtype));
    *task.operands[2] = {};
  }};
}

Runnable prepare_exchange(const plan::Kernel& kernel) {
  using Ticket = detail::Transport::Ticket;
  const auto& op = std::get<plan::Exchange>(kernel.op);
  if (op.half == plan::Exchange::finish) {
    return {[transport = op.collective.transport](const Task& task) {
      transport->finish(*task.operand<Ticket>(0), task.operands[1]);
    }};
  }
  const TensorType type{kernel.inputs[0].dtype, kernel.inputs[0].shape()};
  return {[collective = op.collective, type](const Task& task) {
    *task.operand<Ticket>(2) =
        collective.transport->start(collective.exchange, type, task.operands[0]);
    *task.operands[3] = {};
  }};
}

std::unique_ptr<Routine> prepare_loop(const plan::Kernel& kernel, std::unique_ptr<Routine> body) {
  return std::make_unique<LoopRoutine>(kernel, std::move(body));
}

}  // namespace weft::host
