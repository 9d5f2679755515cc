#include "backends/gpu/batch.h"

#include <algorithm>

namespace weft::gpu {
namespace {

using Take = detail::FunctionRef<void(Batch&, const Interruption*)>;

/// Where a script's memory and externals are.
struct Frame {
  const Script& script;
  Relative memory;
  std::vector<Relative> externals;

  Relative locate(const Job& job, const Argument& argument) const {
    const auto past = [&](Relative base, std::int64_t more) {
      return Relative{base.slot, base.offset + more + argument.value};
    };
    // clang-format off
    switch (argument.base) {
      case kNoBase: return {kZeroSlot, argument.value};
      case kScratch: return past(memory, job.scratch_position);
      case kFaultFlag: return {kFlagSlot, 0};
      case kFaultReport: return {kReportSlot, 0};
      case kCallNumber: return {kCallSlot, 0};
      default: break;
    }
    // clang-format on
    const plan::Storage& storage = script.storages[argument.base];
    return storage.is_external() ? past(externals[storage.position], 0)
                                 : past(memory, storage.position);
  }

  Relative locate(const Job& job, const plan::View& view) const {
    return locate(job, argument_for(view));
  }
};

class Unroller {
 public:
  explicit Unroller(Take take) : take_(take) {}

  void add_script(const Frame& frame) {
    for (const std::vector<Job>& wave : frame.script.waves) {
      std::size_t turns = 0;
      for (const Job& job : wave) turns = std::max(turns, job.actions.size());
      for (std::size_t turn = 0; turn < turns; ++turn) add_turn(frame, wave, turn);
      for (const Job& job : wave) {
        if (job.body) add_loop(frame, job);
        if (job.body || !job.kernel.has_effects()) continue;
        const Interruption interruption{job.kernel, frame.locate(job, job.kernel.inputs[0]),
                                        frame.locate(job, job.kernel.outputs[0])};
        end_batch(&interruption);
      }
    }
  }

  void end_batch(const Interruption* interruption = nullptr) {
    take_(batch_, interruption);
    batch_ = {};
  }

 private:
  /// One action of each job, all of which may run at once.
  void add_turn(const Frame& frame, const std::vector<Job>& wave, std::size_t turn) {
    bool waits = true;
    for (const Job& job : wave) {
      if (turn >= job.actions.size()) continue;
      if (std::ssize(batch_.entries) == kLongestBatch) end_batch();
      const Action& action = job.actions[turn];
      std::vector<Relative>& words = action.call ? batch_.library_words : batch_.words;
      batch_.entries.push_back({&job, &action, std::exchange(waits, false), words.size()});
      for (const Argument& argument : action.shader.arguments)
        words.push_back(frame.locate(job, argument));
    }
  }

  void add_loop(const Frame& frame, const Job& job) {
    const auto& loop = std::get<plan::Loop>(job.kernel.op);
    std::vector<Relative> first_rows;
    job.kernel.for_each_view(
        [&](const plan::View& view) { first_rows.push_back(frame.locate(job, view)); });
    std::copy_n(first_rows.begin() + std::ssize(job.kernel.inputs), loop.carries,
                first_rows.begin());
    Frame inner{*job.body, frame.locate(job, Argument{kScratch, 0}), first_rows};
    for (std::int64_t step = 0; step < loop.steps; ++step) {
      const std::int64_t row = loop.reverse ? loop.steps - 1 - step : step;
      for (std::size_t i = 0; i < first_rows.size(); ++i)
        inner.externals[i].offset = first_rows[i].offset + (row * bytes_in_row(job.kernel, i));
      add_script(inner);
    }
  }

  Take take_;
  Batch batch_;
};

}  // namespace

std::vector<Launch> Batch::launches(Address table, std::span<const std::uint64_t> slots) const {
  std::vector<Launch> all;
  for (const auto& [job, action, waits, first_word] : entries) {
    Launch& launch =
        all.emplace_back(Launch{waits, action->pipeline.get(), action->shader.groups,
                                table + (first_word * sizeof(Address)), action->call.get()});
    for (std::size_t i = 0; action->call && i < action->shader.arguments.size(); ++i)
      launch.operands.push_back(library_words[first_word + i].in(slots));
  }
  return all;
}

void for_each_batch(const Script& script, std::size_t externals, Take take) {
  Frame frame{script, {kMemorySlot, 0}, {}};
  for (std::size_t i = 0; i < externals; ++i)
    frame.externals.push_back({kFirstExternalSlot + static_cast<int>(i), 0});
  Unroller unroller(take);
  unroller.add_script(frame);
  unroller.end_batch();
}

}  // namespace weft::gpu
