#include "backends/cpu/evaluator.h"

#include <cstring>

#include "core/os.h"

namespace weft::cpu {
namespace {

/// Shorter runs are faster gathered into whole chunks.
constexpr int64_t kShortestRowAlone = 256;
constexpr int64_t kRowsInABand = 16, kMostInABand = 1 << 16;

void fill(std::byte* to, const void* value, DType dtype, int64_t count, const VectorLoops& loops) {
  visit_dtype(dtype, [&]<class T>(T) {
    const auto element = load_element<T>(value);
    if constexpr (std::same_as<T, float>) {
      loops.copy_rows(&element, 0, 0, reinterpret_cast<float*>(to), 0, 1, count);
    } else {
      std::fill_n(reinterpret_cast<T*>(to), count, element);
    }
  });
}

}  // namespace

Evaluator::Evaluator(const Kernel& kernel, const std::vector<plan::View>& outputs,
                     const AxisOrder& order)
    : program_(compile_program(kernel.program, kernel.inputs)), input_count_(kernel.inputs.size()) {
  for (const auto* views : {&kernel.inputs, &outputs}) {
    for (const plan::View& view : *views) {
      const int64_t run =
          streams_.emplace_back(view.layout.with_axes(order), view.dtype).run_length();
      if (run >= kShortestRowAlone && (row_length_ == 0 || run < row_length_)) row_length_ = run;
    }
  }
  for (const Stream& stream : streams_) {
    // A transposed operand is turned a band of rows at a time, so that whole cache lines are used.
    const int64_t band = kRowsInABand * stream.turned_width();
    if (outputs.empty() || band <= chunk_ || band > kMostInABand) continue;
    chunk_ = band;
    row_length_ = 0;
  }
  if (outputs.empty() && kernel.program.code.size() == 1) program_.passes.clear();
  uses_machine_ =
      std::ranges::any_of(program_.passes, [](const auto& pass) { return pass.loop == nullptr; });
  const plan::View& space = outputs.empty() ? kernel.inputs[0] : outputs[0];
  longest_chunk_ = std::min(space.layout.numel(), chunk_);

  scratch_bytes_ = static_cast<int64_t>(program_.slots.size() * sizeof(Slot));
  for (const CompiledProgram::SlotInfo& slot : program_.slots) {
    buffers_.push_back(round_up(scratch_bytes_, os::kCacheLine));
    scratch_bytes_ = buffers_.back() + (round_up(longest_chunk_, loops_->block) *
                                        static_cast<int64_t>(size_of(slot.dtype)));
  }
}

int64_t Evaluator::chunk_at(int64_t begin, int64_t end) const {
  int64_t count = std::min(end - begin, chunk_);
  if (chunk_ > kChunk) return count;
  if (row_length_ != 0) count = std::min(count, row_length_ - (begin % row_length_));
  return count > loops_->block ? count & -loops_->block : count;
}

void Evaluator::start(const Task& task) const {
  auto* slots = reinterpret_cast<Slot*>(task.scratch);
  for (std::size_t i = 0; i < program_.slots.size(); ++i) {
    const CompiledProgram::SlotInfo& info = program_.slots[i];
    const bool is_scalar = info.literal || (i < input_count_ && streams_[i].is_scalar());
    slots[i] = {buffer(task, i), is_scalar ? 0 : -1};
    if (!is_scalar) continue;
    const void* value = info.literal ? static_cast<const void*>(&*info.literal) : task.operands[i];
    const bool in_full = info.read_by_loop || program_.passes.empty();
    fill(slots[i].data, value, info.dtype,
         std::max(in_full ? longest_chunk_ : 0, info.dtype == DType::f32 ? loops_->block : 0),
         *loops_);
  }
}

const std::byte* Evaluator::run(const Task& task, int64_t begin, int64_t count) const {
  auto* slots = reinterpret_cast<Slot*>(task.scratch);
  // The machine would run past the end of a part of a block.
  const bool may_use_in_place = !uses_machine_ || (count & (loops_->block - 1)) == 0;
  for (std::size_t i = 0; i < streams_.size(); ++i) {
    if (slots[i].position_mask == 0) continue;
    slots[i].data = may_use_in_place ? streams_[i].find(task.operands[i], begin, count) : nullptr;
    if (slots[i].data != nullptr) continue;
    slots[i].data = buffer(task, i);
    if (i < input_count_) streams_[i].read(task.operands[i], begin, count, slots[i].data);
  }
  run_passes(slots, count);
  for (std::size_t i = input_count_; i < streams_.size(); ++i) {
    if (slots[i].data == buffer(task, i))
      streams_[i].write(task.operands[i], begin, count, slots[i].data);
  }
  return slots[program_.passes.empty() ? 0 : input_count_].data;
}

void Evaluator::run_passes(const Slot* slots, int64_t count) const {
  for (const CompiledProgram::Pass& pass : program_.passes) {
    if (pass.loop == nullptr) {
      loops_->run_machine(pass.operations, slots, count);
      continue;
    }
    std::array<const void*, 3> arguments{};
    std::ranges::transform(pass.arguments, arguments.begin(),
                           [&](int slot) { return slots[slot].data; });
    if (pass.guarded != nullptr) {
      pass.guarded(arguments.data(), slots[pass.result].data, count, pass.loop);
    } else {
      pass.loop(arguments.data(), slots[pass.result].data, count);
    }
  }
}

}  // namespace weft::cpu
