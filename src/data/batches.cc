#include <weft/compile.h>
#include <weft/data/batches.h>
#include <weft/detail/team.h>
#include <weft/ops/create.h>
#include <weft/ops/index.h>
#include <weft/ops/views.h>

#include <deque>
#include <future>
#include <mutex>
#include <numeric>

#include "core/axes.h"
#include "core/error.h"
#include "core/util.h"

namespace weft::detail {
namespace {

using std::int64_t;
using Tensors = std::vector<Tensor>;
using Rows = std::span<const int64_t>;

constexpr std::string_view kWhere = "data::Batches";

int64_t common_rows(const Tensors& sources) {
  const Tensor& first = sources.front();
  for (const Tensor& source : sources) {
    if (source.rank() == 0) fail(kWhere, "a tensor of shape {} has no rows", source.shape());
    if (source.size(0) != first.size(0)) {
      fail(kWhere, "{} and {} differ in their first size", first.shape(), source.shape());
    }
  }
  return first.size(0);
}

/// Stacks the bytes, where `stack` would need a plan as long as the batch.
Tensors read_examples(const Examples& examples, Rows rows, std::uint64_t seed) {
  std::vector<TensorType> types;
  std::vector<std::vector<std::byte>> columns;
  for (const int64_t row : rows) {
    const Tensors example = examples.read(row, seed + row);
    if (types.empty()) types = map_each(example, [](const Tensor& x) { return x.type(); });
    columns.resize(types.size());
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (example[i].type() != types[i])
        fail(kWhere, "tensor {} is {} in example {}, but {} in example {}", i, types[i], rows[0],
             example[i].type(), row);
      columns[i].reserve(example[i].bytes().size() * rows.size());
      append(columns[i], example[i].bytes());
    }
  }
  Tensors batch;
  for (const TensorType& type : types)
    batch.push_back(from_bytes(columns[batch.size()], Shape{rows.size()} + type.shape, type.dtype));
  return batch;
}

/// This rank's part of a batch. Rank 0 always has a row.
Rows part_of(Rows batch, const Team* team) {
  if (team == nullptr) return batch;
  const auto start_of = [&](int64_t rank) {
    return ceil_div(std::ssize(batch) * rank, team->transport().ranks());
  };
  const int rank = team->transport().rank();
  return batch.subspan(start_of(rank), start_of(rank + 1) - start_of(rank));
}

/// What a checkpoint holds, as i64 in this order.
struct Position {
  int64_t passes, rows_given, seed, rows;
};

}  // namespace

class Batcher {
 public:
  using Read = std::function<Tensors(Rows rows, std::uint64_t seed)>;

  Batcher(int64_t row_count, Read reader, bool reader_draws, const data::BatchOptions& settings)
      : rows(row_count),
        read(std::move(reader)),
        options(settings),
        variable(tensor<int64_t>({0, 0, 0, rows})),
        needs_seed_(reader_draws || settings.shuffle) {
    if (options.batch_size < 1)
      fail(kWhere, "batch_size must be at least 1, not {}", options.batch_size);
    if (options.workers < 0) fail(kWhere, "cannot have {} workers", options.workers);
  }

  Position position() const {
    const std::vector<int64_t> numbers = variable.value().to_vector<int64_t>();
    return {numbers.at(0), numbers.at(1), numbers.at(2), numbers.at(3)};
  }

  void store(const Position& at) {
    if (is_recording()) return;
    const std::scoped_lock lock(mutex_);
    variable.assign(tensor({at.passes, at.rows_given, at.seed, at.rows}));
    stored_ = variable;
  }

  /// A pass inside a trace, such as a loss over all the batches, has no position of its own.
  Position start() {
    const Position at = is_recording() ? Position{0, 0, 0, rows} : position();
    if (at.rows_given == 0 || !was_loaded()) {
      const Blame op("data::Batches");
      constexpr int64_t kSeeds = int64_t{1} << 62;
      const Tensor seed =
          needs_seed_ ? randint(0, kSeeds, {}, {.generator = options.generator}) : full({}, 0);
      return {at.passes, 0, seed.item<int64_t>(), rows};
    }
    if (at.rows != rows || at.rows_given < 0 || at.rows_given > rows)
      fail(kWhere, "the checkpoint is at row {} of {}, but the data has {} rows", at.rows_given,
           at.rows, rows);
    return at;
  }

  /// Null unless the batches are sharded.
  const Team* team() const { return replica_of(variable).team.get(); }

  Tensors read_own_part(Rows batch, std::uint64_t seed) const {
    const Rows own = part_of(batch, team());
    if (!own.empty()) return read(own, seed);
    // Only an example can tell the types.
    return map_each(read(batch.first(1), seed), [](const Tensor& x) { return narrow(x, 0, 0, 0); });
  }

  const int64_t rows;
  const Read read;
  const data::BatchOptions options;
  Variable variable;

 private:
  /// Whether another has written the variable. Its values could be equal, but not its memory.
  bool was_loaded() {
    const std::scoped_lock lock(mutex_);
    const Tensor now = variable;
    return !stored_.defined() || now.bytes().data() != stored_.bytes().data();
  }

  bool needs_seed_;
  std::mutex mutex_;
  Tensor stored_;
};

class Pass {
 public:
  explicit Pass(std::shared_ptr<Batcher> batcher)
      : batcher_(std::move(batcher)), at_(batcher_->start()), rows_asked_(at_.rows_given) {
    if (const Team* team = batcher_->team()) {
      at_.seed = team->start_pass(at_.rows, batcher_->options.batch_size, at_.seed);
      open_batch_.emplace(*team);
    }
    draw_order();
    advance();
  }

  /// A batch counts as given from here on, so a checkpoint belongs after the step that uses it.
  void advance() {
    if (reading_.empty()) ask_for_batch();
    if (reading_.empty()) {
      batch.clear();
      return batcher_->store({at_.passes + 1, 0, 0, at_.rows});
    }
    std::future<Tensors> next = std::move(reading_.front());
    reading_.pop_front();
    batch = next.get();
    const int64_t all_rows = std::min(batcher_->options.batch_size, at_.rows - at_.rows_given);
    if (open_batch_) open_batch_->move_to(at_.rows_given, batch[0].size(0), all_rows);
    at_.rows_given += all_rows;
    batcher_->store(at_);
    while (std::ssize(reading_) < batcher_->options.workers && ask_for_batch()) {
    }
  }

  Tensors batch;

 private:
  void draw_order() {
    order_.resize(addressable(at_.rows * sizeof(int64_t), kWhere) / sizeof(int64_t));
    std::iota(order_.begin(), order_.end(), 0);
    if (!batcher_->options.shuffle) return;
    // Examples take the seeds from this one up. f32 keys would tie in a large set.
    Generator generator(static_cast<std::uint64_t>(at_.seed) - 1);
    const Tensor draws = uniform({at_.rows}, {.dtype = DType::f64, .generator = &generator});
    const std::span<const double> keys = draws.span<double>();
    std::ranges::stable_sort(order_, {}, [&](int64_t row) { return keys[row]; });
  }

  /// False if there is none left.
  bool ask_for_batch() {
    const data::BatchOptions& options = batcher_->options;
    const int64_t count = std::min(options.batch_size, at_.rows - rows_asked_);
    if (count == 0 || (options.drop_last && count < options.batch_size)) return false;
    const bool on_a_worker = kHasThreads && options.workers > 0;
    reading_.push_back(std::async(on_a_worker ? std::launch::async : std::launch::deferred,
                                  &Batcher::read_own_part, batcher_.get(),
                                  Rows(order_).subspan(rows_asked_, count),
                                  static_cast<std::uint64_t>(at_.seed)));
    rows_asked_ += count;
    return true;
  }

  std::shared_ptr<Batcher> batcher_;
  Position at_;
  std::vector<int64_t> order_;
  int64_t rows_asked_;
  std::optional<OpenBatch> open_batch_;
  /// Last, because its destructor waits for the threads that use the others.
  std::deque<std::future<Tensors>> reading_;
};

std::shared_ptr<Batcher> make_batcher(Tensors sources, const data::BatchOptions& options) {
  const int64_t row_count = common_rows(sources);
  // Otherwise every batch would compute them again.
  eval(sources);
  // A tensor even for consecutive rows: a slice's offset would make a new plan for each batch.
  auto read = [sources = std::move(sources)](Rows rows, std::uint64_t /*seed*/) {
    const Tensor indices = tensor(rows.data(), {rows.size()});
    return map_each(sources, [&](const Tensor& source) { return take(source, indices); });
  };
  data::BatchOptions lazily = options;
  lazily.workers = 0;
  return std::make_shared<Batcher>(row_count, std::move(read), false, lazily);
}

std::shared_ptr<Batcher> make_batcher(const Examples& examples, const data::BatchOptions& options) {
  if (examples.count < 0) fail(kWhere, "the dataset's size is {}", examples.count);
  return std::make_shared<Batcher>(examples.count, std::bind_front(read_examples, examples),
                                   examples.uses_seed, options);
}

int64_t batch_count(const Batcher& batcher) {
  const int64_t size = batcher.options.batch_size;
  return (batcher.rows / size) + (!batcher.options.drop_last && batcher.rows % size != 0 ? 1 : 0);
}

int64_t finished_passes(const Batcher& batcher) { return batcher.position().passes; }
const Variable& position_of(const Batcher& batcher) { return batcher.variable; }

std::shared_ptr<Pass> start_pass(std::shared_ptr<Batcher> batcher) {
  return std::make_shared<Pass>(std::move(batcher));
}
const Tensors& current_batch(const Pass& pass) { return pass.batch; }
void advance(Pass& pass) { pass.advance(); }

}  // namespace weft::detail
