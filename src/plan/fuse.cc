// A kernel only ever moves later, into the first kernel that reads it. That can make no cycle and
// repeats no work, so one walk suffices.

#include <algorithm>

#include "plan/planner.h"

namespace weft::plan {
namespace {

/// Rewrites a map whose indices walk a storage as `from` does, so that they walk it as `to` does.
/// That is how fusion sees through reshapes and permutes.
bool reindex(Kernel& map, const Layout& from, const Layout& to) {
  if (from.same_walk(to)) return true;
  const AxisOrder from_order = from.memory_order(), to_order = to.memory_order();
  bool possible = from.numel() == to.numel() && from.offset == to.offset &&
                  from.is_dense_in(from_order) && to.is_dense_in(to_order);
  const Extents shape_in_memory = to.with_axes(to_order).shape;
  map.for_each_view([&](View& view) {
    if (!possible) return;
    const auto reshaped = view.layout.with_axes(from_order).reshaped(shape_in_memory);
    possible = reshaped.has_value();
    if (possible) view.layout = reshaped->with_axes(inverse(to_order));
  });
  return possible;
}

/// The instruction of `kernel` that has the view's elements, added if need be. None if the kernel
/// writes that storage in another order.
std::optional<int> element_of(Kernel& kernel, const View& view) {
  for (std::size_t i = 0; i < kernel.outputs.size(); ++i) {
    if (kernel.outputs[i].storage != view.storage) continue;
    return kernel.outputs[i].same_as(view) ? std::optional(kernel.program.results[i])
                                           : std::nullopt;
  }
  return kernel.load(view);
}

/// One kernel with the programs and outputs of both, which must index alike.
std::optional<Kernel> concatenate(Kernel first, const Kernel& second) {
  std::vector<int> renumbered;
  for (Instruction instruction : second.program.code) {
    if (const auto* load = std::get_if<Load>(&instruction.op)) {
      const auto element = element_of(first, second.inputs[load->input]);
      if (!element) return std::nullopt;
      renumbered.push_back(*element);
    } else {
      for (int& argument : instruction.arguments) argument = renumbered[argument];
      renumbered.push_back(static_cast<int>(first.program.code.size()));
      first.program.code.push_back(std::move(instruction));
    }
  }
  for (std::size_t i = 0; i < second.outputs.size(); ++i) {
    first.outputs.push_back(second.outputs[i]);
    first.program.results.push_back(renumbered[second.program.results[i]]);
  }
  if (first.is_map()) first.op = second.op;
  first.phase = second.phase;
  return first;
}

/// Or any one other term.
bool adds_a_bias(const Kernel& kernel) {
  if (!kernel.is_map() || kernel.program.code.size() != 3) return false;
  const auto* binary = std::get_if<ir::Binary>(&kernel.program.code.back().op);
  return binary != nullptr && binary->kind == ir::Binary::add;
}

bool is_one_step(const Kernel& kernel) {
  return kernel.is_map() && std::ranges::count_if(kernel.program.code, [](const Instruction& step) {
                              return !step.arguments.empty();
                            }) == 1;
}

/// A bias, or the steps that scale integer sums.
bool product_and_first_steps(const Kernel& a, const Kernel& b) {
  return a.is_product() && (sums_integers(a.narrowing()) ? is_one_step(b) : adds_a_bias(b));
}

struct Pairing {
  bool (*suits)(const Kernel& producer, const Kernel& consumer);
  /// Whether the producer must have no other reader, so that its result is never stored.
  bool needs_sole_reader = false;
};

bool product_and_map(const Kernel& a, const Kernel& b) { return a.is_product() && b.is_map(); }
bool map_and_map(const Kernel& a, const Kernel& b) { return a.is_map() && b.is_map(); }
bool map_and_no_copy(const Kernel& a, const Kernel& b) { return map_and_map(a, b) && !b.is_copy(); }
bool map_and_reduce(const Kernel& a, const Kernel& b) {
  return a.is_map() && ir::is<ir::Reduce>(b.op);
}

class Fusion {
 public:
  Fusion(Draft& draft, const Backend& backend)
      : draft_(draft),
        backend_(backend),
        uses_(draft.storages.size()),
        stays_(draft.kernels.size()) {
    for (const Kernel& kernel : draft.kernels) {
      count_reads(kernel, 1);
      for (const View& output : kernel.outputs) ++uses_[output.storage].writes;
      products_before_.push_back(products_before_.back() + (kernel.is_product() ? 1 : 0));
    }
  }

  void run(const Pairing& pairing) {
    for (int index = 0; index < std::ssize(draft_.kernels); ++index) {
      while (absorb_one_producer(index, pairing)) {
      }
      const Kernel& kernel = draft_.kernels[index];
      kernel.for_each_view([&](const View& view) {
        if (const auto writer = uses_[view.storage].writer) stays_[*writer] = true;
      });
      for (const View& output : kernel.outputs) uses_[output.storage].writer = index;
    }
    std::erase_if(draft_.kernels, [](const Kernel& kernel) { return kernel.outputs.empty(); });
  }

 private:
  struct Use {
    int reads = 0;
    int writes = 0;
    /// The last one so far.
    std::optional<int> writer;
  };

  void count_reads(const Kernel& kernel, int change) {
    for (const View& input : kernel.inputs) uses_[input.storage].reads += change;
  }

  bool absorb_one_producer(int index, const Pairing& pairing) {
    Kernel& consumer = draft_.kernels[index];
    for (const View& input : consumer.inputs) {
      const std::optional<int> writer = uses_[input.storage].writer;
      if (!writer || stays_[*writer] || uses_[input.storage].writes > 1) continue;
      Kernel& producer = draft_.kernels[*writer];
      if (!pairing.suits(producer, consumer)) continue;
      if (would_hold_memory(*writer, index)) continue;
      if (pairing.needs_sole_reader && !is_read_only_by(consumer, input.storage)) continue;
      std::optional<Kernel> merged = merge(producer, consumer, input);
      if (!merged) continue;
      count_reads(producer, -1);
      count_reads(consumer, -1);
      count_reads(*merged, 1);
      producer = {};
      consumer = std::move(*merged);
      return true;
    }
    return false;
  }

  /// A weight's gradient is far smaller than the activations that it is made from, which would have
  /// to stay until the update if the two were one kernel.
  bool would_hold_memory(int from, int to) const {
    constexpr int kMostProductsPassed = 4;
    const Kernel& product = draft_.kernels[from];
    if (!product.is_product() || product.phase != ir::kBackwardPhase ||
        product.inputs[0].bytes() + product.inputs[1].bytes() <= product.outputs[0].bytes())
      return false;
    return draft_.kernels[to].phase != ir::kBackwardPhase ||
           products_before_[to] - products_before_[from] > kMostProductsPassed;
  }

  std::optional<Kernel> merge(Kernel producer, Kernel consumer, const View& read) const {
    const Layout written =
        std::ranges::find(producer.outputs, read.storage, &View::storage)->layout;
    const bool aligned = producer.is_map() ? reindex(producer, written, read.layout)
                                           : reindex(consumer, read.layout, written);
    if (!aligned) return std::nullopt;
    std::optional<Kernel> merged = concatenate(std::move(producer), consumer);
    if (!merged) return std::nullopt;
    drop_outputs_read_only_by(consumer, *merged);
    const bool runnable =
        merged->is_map() || (merged->outputs.size() == 1 && !merged->inputs.empty() &&
                             (!merged->is_product() || backend_.takes_epilogue(*merged)));
    const bool small = merged->program.code.size() + merged->outputs.size() <= kMaxProgramSize;
    return runnable && small ? std::move(merged) : std::nullopt;
  }

  bool is_read_only_by(const Kernel& consumer, int storage) const {
    return !draft_.storages[storage].is_external() && uses_[storage].writes == 1 &&
           uses_[storage].reads == std::ranges::count(consumer.inputs, storage, &View::storage);
  }

  void drop_outputs_read_only_by(const Kernel& consumer, Kernel& merged) const {
    for (auto i = std::ssize(merged.outputs) - std::ssize(consumer.outputs) - 1; i >= 0; --i) {
      const int storage = merged.outputs[i].storage;
      if (!is_read_only_by(consumer, storage)) continue;
      merged.outputs.erase(merged.outputs.begin() + i);
      merged.program.results.erase(merged.program.results.begin() + i);
    }
  }

  Draft& draft_;
  const Backend& backend_;
  std::vector<Use> uses_;
  /// Whether a later kernel has used the kernel's outputs, so that it cannot move past that one.
  std::vector<bool> stays_;
  std::vector<int> products_before_{0};
};

}  // namespace

void fuse(Draft& draft, const Backend& backend) {
  // A bias goes first, so that it stays with its product whatever follows.
  // Maps with several results wait, because no product or reduction can take those in. Copies wait
  // too, because a map that has taken in a change of layout no longer suits a product.
  const std::array<Pairing, 6> rounds{{
      {product_and_first_steps},
      {map_and_no_copy, true},
      {product_and_map},
      {map_and_reduce},
      {map_and_map},
      {map_and_reduce},
  }};
  for (const Pairing& pairing : rounds) Fusion(draft, backend).run(pairing);
}

}  // namespace weft::plan
