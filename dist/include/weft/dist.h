#pragma once

// Data-parallel training. Start the program with mpirun or srun; by itself it is a job of one rank.
// Every rank must make the same calls, in the same order. If they do not, each gets an Error.

#include <weft/data/batches.h>
#include <weft/ops/elementwise.h>
#include <weft/optim/optimizer.h>

#include <concepts>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

namespace weft::dist {

/// This process's number in the job, from 0. The first call of any function here joins the job.
int rank();
int world_size();
/// Its number among those on the same host, as for choosing a GPU.
int local_rank();
/// Waits until all ranks are here. Not inside `compile`.
void barrier();

// These are operations like any other: they can be compiled, and the gradient on each rank is that
// of the sum of all ranks' results. All ranks must pass the same type.

enum class Reduction : std::uint8_t { sum, mean, amax, amin };

/// The reduction over the ranks, for each element. Its dtype is as for that over an axis.
Tensor all_reduce(const Tensor& x, Reduction reduction = Reduction::sum);
/// The root's x.
Tensor broadcast(const Tensor& x, int root = 0);
/// The ranks' tensors, in order, joined along the first axis. Outside `compile` and `minimize`
/// their numbers of rows may differ.
Tensor all_gather(const Tensor& x);
/// This rank's part of the sum over the ranks, whose first axis must divide among them.
Tensor reduce_scatter(const Tensor& x);

/// Takes a mean over this rank's rows of the current batch, such as an accuracy, to the mean over
/// all of its rows. After `weigh_loss`, ranks count as that says.
Tensor batch_mean(const Tensor& x);
/// Says how many terms this rank's loss is the mean of, where that is not in proportion to its rows
/// of a sharded batch. It holds until the next batch or call.
void weigh_loss(const Operand& count);

struct DataParallelOptions {
  /// Keeps each variable's optimizer state on one rank, which updates that variable for all.
  bool shard_state = false;
  /// Batch norm takes its statistics over the rows of all ranks, and not each rank's own.
  bool sync_batch_norm = false;
  /// Gradients are sent as soon as this many bytes of them are ready. By default it is an eighth of
  /// them all, from 256 KiB to 32 MiB.
  std::optional<std::uint64_t> bucket_bytes = std::nullopt;
};

}  // namespace weft::dist

namespace weft::detail {
void make_data_parallel(optim::Optimizer& optimizer, const dist::DataParallelOptions& options);
void make_sharded(const Variable& position);
}  // namespace weft::detail

namespace weft::dist {

/// The optimizer, whose updates from now on take the gradients of all ranks. It checks that the
/// ranks have the same model, and gives them rank 0's weights. One that is not a temporary is
/// changed in place.
template <class Optimizer>
  requires std::derived_from<std::remove_reference_t<Optimizer>, optim::Optimizer>
Optimizer data_parallel(Optimizer&& optimizer, const DataParallelOptions& options = {}) {
  detail::make_data_parallel(optimizer, options);
  return std::forward<Optimizer>(optimizer);
}

/// The batches, of which each rank from now on reads only its part, as do their copies. The batch
/// size stays that of all ranks together. A batch with fewer rows than there are ranks leaves some
/// with none.
template <std::size_t N>
data::Batches<N> shard(data::Batches<N> batches) {
  detail::make_sharded(std::get<0>(batches.weft_fields()));
  return batches;
}

}  // namespace weft::dist
