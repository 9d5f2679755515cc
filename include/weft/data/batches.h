#pragma once

#include <weft/random.h>
#include <weft/tensor.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <tuple>
#include <vector>

namespace weft {

namespace data {

struct BatchOptions {
  std::int64_t batch_size = 1;
  /// Draws a new order for each pass.
  bool shuffle = false;
  /// Leaves out the last batch if it is short.
  bool drop_last = false;
  /// The default generator if null. It must outlive the batches.
  Generator* generator = nullptr;
  /// For a dataset: the background threads that each read one batch ahead. With more than one, its
  /// `get` must be safe to call from several at once.
  int workers = 1;
};

}  // namespace data

namespace detail {

/// The parts of Batches that do not depend on the number of tensors.
class Batcher;
class Pass;

struct Examples {
  std::int64_t count;
  std::function<std::vector<Tensor>(std::int64_t index, std::uint64_t seed)> read;
  bool uses_seed;
};

std::shared_ptr<Batcher> make_batcher(std::vector<Tensor> sources,
                                      const data::BatchOptions& options);
std::shared_ptr<Batcher> make_batcher(const Examples& examples, const data::BatchOptions& options);
std::int64_t batch_count(const Batcher& batcher);
std::int64_t finished_passes(const Batcher& batcher);
const Variable& position_of(const Batcher& batcher);

std::shared_ptr<Pass> start_pass(std::shared_ptr<Batcher> batcher);
/// Empty at the end.
const std::vector<Tensor>& current_batch(const Pass& pass);
void advance(Pass& pass);

template <class Dataset>
concept DrawsExamples = requires(Dataset& dataset, Generator& random) { dataset.get(0, random); };

template <class Dataset>
auto example_of(Dataset& dataset, std::int64_t index, [[maybe_unused]] std::uint64_t seed) {
  if constexpr (DrawsExamples<Dataset>) {
    Generator generator(seed);
    return dataset.get(index, generator);
  } else {
    return dataset.get(index);
  }
}

template <class Dataset>
concept IsDataset = requires(Dataset& dataset) { dataset.size(); } &&
                    (DrawsExamples<Dataset> || requires(Dataset& dataset) { dataset.get(0); });

template <class Dataset>
inline constexpr std::size_t kTensorsInExample =
    std::tuple_size_v<decltype(example_of(std::declval<Dataset&>(), 0, 0))>;

template <class Dataset>
Examples examples_of(Dataset&& given) {
  // The tuple holds a reference if it is given one.
  const auto held = std::make_shared<std::tuple<Dataset>>(std::forward<Dataset>(given));
  const auto read = [held](std::int64_t index, std::uint64_t seed) {
    const auto as_list = [](const auto&... parts) {
      static_assert((std::convertible_to<decltype(parts), Tensor> && ...),
                    "weft: an example is made of tensors; for a label, write full({}, label)");
      return std::vector<Tensor>{parts...};
    };
    return std::apply(as_list, example_of(std::get<0>(*held), index, seed));
  };
  return {static_cast<std::int64_t>(std::get<0>(*held).size()), read, DrawsExamples<Dataset>};
}

}  // namespace detail

namespace data {

/// The same rows of N tensors, or the examples of a dataset, a batch at a time:
///
///     data::Batches batches({images, labels}, {.batch_size = 100, .shuffle = true});
///     for (auto [x, y] : batches) step(x, y);
///
/// Its position makes it a module, for checkpoints. Copies share that.
template <std::size_t N>
class Batches {
 public:
  using Batch = std::array<Tensor, N>;

  struct End {};

  /// One pass over the rows.
  class Iterator {
   public:
    using value_type = Batch;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(const Batches& batches) : pass_(detail::start_pass(batches.batcher_)) {}

    Batch operator*() const {
      Batch batch;
      std::ranges::copy(detail::current_batch(*pass_), batch.begin());
      return batch;
    }
    Iterator& operator++() {
      detail::advance(*pass_);
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(End) const { return detail::current_batch(*pass_).empty(); }

   private:
    std::shared_ptr<detail::Pass> pass_;
  };

  explicit Batches(const Tensor (&sources)[N], const BatchOptions& options = {})
      : batcher_(detail::make_batcher(std::vector<Tensor>(sources, sources + N), options)) {}

  /// A dataset has `size()`, and `get(index)`, which gives a pair, tuple or array of N tensors. One
  /// that needs random numbers has `get(index, generator)`, so that they do not depend on timing.
  /// A temporary is kept; any other must outlive the batches.
  template <detail::IsDataset Dataset>
  explicit Batches(Dataset&& dataset, const BatchOptions& options = {})
      : batcher_(
            detail::make_batcher(detail::examples_of(std::forward<Dataset>(dataset)), options)) {
    static_assert(detail::kTensorsInExample<Dataset> == N, "weft: an example must have N tensors");
  }

  /// The number of batches in a pass.
  std::int64_t size() const { return detail::batch_count(*batcher_); }
  /// The number of passes that have reached their end.
  std::int64_t epoch() const { return detail::finished_passes(*batcher_); }
  /// Starts a new pass; or, after a checkpoint has been loaded, goes on with the one that it was
  /// in.
  Iterator begin() const { return Iterator(*this); }
  End end() const { return {}; }

  auto weft_fields() const { return std::tie(detail::position_of(*batcher_)); }
  static constexpr const char* weft_field_names() { return "position"; }

 private:
  std::shared_ptr<detail::Batcher> batcher_;
};

template <detail::IsDataset Dataset>
Batches(Dataset&&, const BatchOptions& = {}) -> Batches<detail::kTensorsInExample<Dataset>>;

}  // namespace data

}  // namespace weft
