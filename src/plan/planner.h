#pragma once

#include <map>
#include <vector>

#include "ir/function.h"
#include "plan/backend.h"

namespace weft::plan {

/// Says that the caller may pass one buffer as this input and this output, to update a variable.
struct Donation {
  int input;
  int output;
};

/// How the caller passes a function's operands.
struct Interface {
  std::vector<Donation> donations = {};
  /// The inputs and outputs that are not row-major, by their number. An output has no repeats.
  std::map<int, Layout> input_layouts = {}, output_layouts = {};
  /// Inputs that seldom change from call to call: weights, and constants. Each has an address that
  /// stands for it in every function that reads it.
  std::map<int, const void*> steady_inputs = {};
  /// A limit on `memory_bytes`.
  std::optional<std::uint64_t> memory_budget = std::nullopt;
};

/// Runs the passes and plans the result. No size may be named.
Plan make_plan(const ir::Function& function, const Interface& interface, const Backend& backend);

/// Kernels in an order that they can run in. Each comes after all writers of what it reads.
struct Draft {
  std::vector<Parameter> inputs, outputs;
  std::vector<Storage> storages;
  std::vector<Kernel> kernels;

  /// A view of a new storage in the arena.
  View add_temporary(DType dtype, Layout dense_layout);
};

Plan plan_of(Draft draft, const Backend& backend,
             std::optional<std::uint64_t> memory_budget = std::nullopt);
/// The arena, and the memory of the threads that there are now, and of loops' bodies.
std::int64_t memory_bytes(const Plan& plan);

/// Kernels that depend only on steady inputs.
struct Preparation {
  Draft draft;
  /// The function's inputs that it takes.
  std::vector<int> sources;
};

/// A plan that takes each preparation's results, in turn, as further inputs.
struct SplitPlan {
  Plan plan;
  std::vector<Preparation> preparations;
};

SplitPlan make_split_plan(const ir::Function& function, const Interface& interface,
                          const Backend& backend);
/// Equal for two drafts exactly when they compute the same in the same way.
std::string key_of(const Draft& draft);

// The stages, one to a file.

/// One kernel for each node that is not a view, with the copies that layouts require.
Draft lower(const ir::Function& function, const Interface& interface, const Backend& backend);
/// Merges maps with each other, with the reductions after them and with the products before them.
void fuse(Draft& draft, const Backend& backend);
/// Splits each convolution that the back end wants that for into Winograd's stages and a matmul.
void use_winograd(Draft& draft, const Backend& backend);
/// Moves the kernels that depend only on steady inputs to drafts of their own: all to one, or else
/// to as many as can be, so that other plans can share them.
std::vector<Preparation> hoist(Draft& draft, const Interface& interface, bool as_one);
bool is_exchange(const Kernel& kernel, Exchange::Half half);
/// Moves each exchange's start, with what it needs, to the front, and its finish back.
void overlap_exchanges(Draft& draft);
/// Makes it safe for outputs to share their donors' memory. Returns the number of kernels that
/// come before the first write to such an output.
std::size_t order_writes(Draft& draft);
/// Groups the first `count` kernels into regions where that pays, and all others into waves.
std::vector<Step> schedule(Draft& draft, std::size_t count, std::int64_t cache_bytes);
inline constexpr std::int64_t kMostBytesInAWave = 2 << 20;
/// Adds waves for these kernels after the steps so far. Several share one only up to `most_bytes`
/// of results.
void append_waves(std::vector<Step>& steps, std::vector<Kernel> kernels,
                  const std::vector<Storage>& storages,
                  std::int64_t most_bytes = kMostBytesInAWave);
/// Repeats kernels where checkpoints or the budget call for that, and lays out the memory.
Plan fit_in_memory(Plan scheduled, std::optional<std::uint64_t> budget);
enum class Tightness : bool { usual, utmost };
/// Gives each temporary its place and position.
void lay_out_memory(Plan& plan, Tightness tightness = Tightness::usual);

/// An input gradient of stride 1 is a convolution too, with the weights transposed and turned
/// upside down. If this one can be said so, it gives that convolution and changes the weights'
/// layout.
std::optional<ir::Conv> as_forward(ir::Conv input_grad, Layout& weights);

}  // namespace weft::plan
