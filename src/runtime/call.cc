// Calls of compiled functions. A call that finds its plan allocates nothing.

#include <weft/detail/call.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "core/error.h"
#include "ir/key.h"
#include "ops/support.h"
#include "runtime/devices.h"
#include "runtime/lru_cache.h"
#include "runtime/record.h"

namespace weft::detail {
namespace {

/// A tensor, or if that is undefined, a number.
struct Argument {
  Tensor tensor;
  Scalar number = 0;
};

Tensor as_received(const Tensor& passed) {
  return ir::emit(ir::Cast{ops::default_dtype(passed.dtype()), true}, {passed});
}

/// The function as traced for one signature.
struct Specialization {
  Specialization(std::span<const Argument> arguments,
                 FunctionRef<Traced(std::span<const Tensor>)> body) {
    std::vector<Tensor> inputs, stand_ins;
    for (const auto& [tensor, number] : arguments) {
      inputs.push_back(
          ir::input_like(tensor.defined() ? tensor.type() : TensorType{number.dtype(), {}}));
      stand_ins.push_back(tensor.defined() ? inputs.back() : as_received(inputs.back()));
    }
    trace = runtime::record(std::move(inputs), [&](std::span<const Tensor>) {
      Traced traced = body(stand_ins);
      mould = std::move(traced.mould);
      return std::move(traced.tensors);
    });
    for (const Tensor& output : trace.function.outputs) {
      if (output.shape().is_named())
        fail("compile", "the result {} has a named size that no argument gives", output.type());
    }
    const plan::Backend& backend = runtime::default_backend();
    executable =
        backend.prepare(plan::make_plan(trace.function, runtime::donations_of(trace), backend));
  }

  bool guards_hold() const {
    return std::ranges::all_of(trace.frozen_guards, &ir::FrozenGuard::holds);
  }

  void check_ranges(std::span<const Argument> arguments) const {
    for (const auto& [input, dtype] : trace.range_guards) {
      for (std::size_t i = 0; i < arguments.size(); ++i) {
        if (ir::same_value(input, trace.function.inputs[i]))
          check_fits("compile", arguments[i].number, dtype);
      }
    }
  }

  ir::Trace trace;
  std::shared_ptr<const void> mould;
  std::unique_ptr<plan::Executable> executable;
};

using SpecializationPtr = std::shared_ptr<const Specialization>;

/// Earlier results, which serve again once the caller has dropped them. In `loss = step(...)` the
/// last one is still held during the call, so it takes two.
class ResultPool {
 public:
  Tensor take(const TensorType& type) {
    for (const Tensor& spare : spares_) {
      if (spare.defined() && spare.type() == type && ir::Node::is_unshared(spare)) return spare;
    }
    oldest_ = 1 - oldest_;
    return spares_[oldest_] = ir::data_tensor(type, allocate_buffer(ir::bytes_in(type)));
  }

 private:
  std::array<Tensor, 2> spares_;
  std::size_t oldest_ = 0;
};

}  // namespace

/// What one call needs. Frames are reused, so that their vectors keep their capacity.
struct Call::Frame {
  /// False if a variable no longer has the type that it was traced with.
  bool run() {
    const ir::Trace& trace = specialization->trace;
    specialization->check_ranges(arguments);
    uses.clear();
    for (const auto& [cell, written] : trace.variables) {
      uses.push_back(
          {cell.get(), &trace.function.inputs[arguments.size() + uses.size()].type(), written});
    }
    ir::CellLock cells(uses, ir::CellLock::Reads::current);
    if (!cells.held()) return false;
    cells.prepare_writes();
    if (result_pools.size() < trace.result_count) result_pools.resize(trace.result_count);
    for (std::size_t i = 0; i < trace.result_count; ++i) {
      results.push_back(result_pools[i].take(trace.function.outputs[i].type()));
    }
    list_externals();
    specialization->executable->run(externals);
    cells.commit();
    return true;
  }

  void list_externals() {
    externals.clear();
    for (const auto& [tensor, number] : arguments) {
      externals.push_back(tensor.defined()
                              ? ir::buffer_of(tensor).get()
                              : static_cast<std::byte*>(const_cast<void*>(number.data())));
    }
    for (const ir::CellUse& use : uses) externals.push_back(use.before.get());
    for (const Tensor& data : specialization->trace.captured)
      externals.push_back(ir::buffer_of(data).get());
    for (const Tensor& result : results) externals.push_back(ir::buffer_of(result).get());
    for (const ir::CellUse& use : uses) {
      if (use.writes) externals.push_back(use.after);
    }
  }

  ir::Key signature;
  std::vector<Argument> arguments;
  SpecializationPtr specialization;
  std::vector<ir::CellUse> uses;
  std::vector<std::byte*> externals;
  std::vector<ResultPool> result_pools;
  std::vector<Tensor> results;
};

class PlanCache {
 public:
  std::unique_ptr<Call::Frame> take_frame() {
    const std::scoped_lock lock(mutex_);
    if (frames_.empty()) {
      frames_.reserve(++frame_count_);  // So that giving one back cannot fail.
      return std::make_unique<Call::Frame>();
    }
    std::unique_ptr<Call::Frame> frame = std::move(frames_.back());
    frames_.pop_back();
    return frame;
  }

  void give_back(std::unique_ptr<Call::Frame> frame) {
    const std::scoped_lock lock(mutex_);
    frames_.push_back(std::move(frame));
  }

  SpecializationPtr find_or_trace(const Call::Frame& frame,
                                  FunctionRef<Traced(std::span<const Tensor>)> body) {
    if (SpecializationPtr found = find(frame.signature)) return found;
    // The user's function runs on one thread at a time, and once for each signature.
    const std::scoped_lock tracing(tracing_mutex_);
    if (SpecializationPtr found = find(frame.signature)) return found;
    auto traced = std::make_shared<const Specialization>(frame.arguments, body);
    const std::scoped_lock lock(mutex_);
    std::vector<SpecializationPtr>& variants = known_[frame.signature.bytes()];
    if (variants.size() == kMostVariants) variants.erase(variants.begin());
    return variants.emplace_back(std::move(traced));
  }

  void forget(const Call::Frame& frame) {
    const std::scoped_lock lock(mutex_);
    std::erase(known_[frame.signature.bytes()], frame.specialization);
  }

 private:
  /// One signature has a variant for each choice of frozen variables.
  static constexpr std::size_t kMostVariants = 8;

  SpecializationPtr find(const ir::Key& signature) {
    const std::scoped_lock lock(mutex_);
    const std::vector<SpecializationPtr>& variants = known_[signature.bytes()];
    const auto found = std::ranges::find_if(variants, &Specialization::guards_hold);
    return found == variants.end() ? nullptr : *found;
  }

  std::mutex mutex_, tracing_mutex_;
  runtime::LruCache<std::vector<SpecializationPtr>> known_;
  std::vector<std::unique_ptr<Call::Frame>> frames_;
  std::size_t frame_count_ = 0;
};

std::shared_ptr<PlanCache> make_plan_cache() { return std::make_shared<PlanCache>(); }

bool is_recording() { return ir::Scope::any_open(); }

Tensor number_argument(Scalar number) {
  return as_received(ops::number("compile", number, number.dtype()));
}

Call::Call(PlanCache& cache, const void* argument_types) : cache_(cache) {
  const plan::Backend* backend = &runtime::default_backend();
  frame_ = cache.take_frame();
  frame_->signature.clear();
  frame_->signature.add(argument_types);
  frame_->signature.add(backend);
}

Call::~Call() {
  frame_->arguments.clear();
  frame_->results.clear();
  frame_->specialization = nullptr;
  cache_.give_back(std::move(frame_));
}

// The tags keep a tensor's type from reading as a length. A number's dtype is among the C++ types.
void Call::add_tensor(const Tensor& tensor) {
  frame_->signature.add('t');
  frame_->signature.add(tensor.type());
  frame_->arguments.push_back({tensor});
}

void Call::add_number(Scalar number) { frame_->arguments.push_back({{}, number}); }

void Call::add_length(std::size_t length) {
  frame_->signature.add('l');
  frame_->signature.add(length);
}

std::span<const Tensor> Call::run(FunctionRef<Traced(std::span<const Tensor> stand_ins)> trace) {
  std::vector<Tensor> lazy;
  for (const Argument& argument : frame_->arguments) {
    if (argument.tensor.defined() && !ir::Node::of(argument.tensor).evaluated())
      lazy.push_back(argument.tensor);
  }
  eval(lazy);
  while (true) {
    frame_->specialization = cache_.find_or_trace(*frame_, trace);
    if (frame_->run()) return frame_->results;
    cache_.forget(*frame_);
  }
}

const void* Call::mould() const { return frame_->specialization->mould.get(); }

}  // namespace weft::detail
