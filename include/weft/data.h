#pragma once

#include <weft/ops/index.h>
#include <weft/random.h>
#include <weft/tensor.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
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
};

}  // namespace data

namespace detail {

/// Decides which rows go into which batch.
class BatchSampler {
 public:
  /// Checks that the sources have the same number of rows, and computes them.
  BatchSampler(std::span<const Tensor> sources, const data::BatchOptions& options);

  std::int64_t batch_count() const;
  /// Every row, in the order of a new pass.
  std::vector<std::int64_t> draw_order() const;
  /// The part of `order` that makes up one batch.
  Tensor rows_of(std::int64_t batch, std::span<const std::int64_t> order) const;

 private:
  std::int64_t rows_;
  data::BatchOptions options_;
};

}  // namespace detail

namespace data {

/// The same rows of N tensors, a batch at a time:
///
///     data::Batches batches({images, labels}, {.batch_size = 100, .shuffle = true});
///     for (auto [x, y] : batches) step(x, y);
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

    explicit Iterator(const Batches& batches)
        : batches_(&batches), order_(batches.sampler_.draw_order()) {}

    Batch operator*() const {
      const Tensor rows = batches_->sampler_.rows_of(position_, order_);
      Batch batch = batches_->sources_;
      for (Tensor& column : batch) column = take(column, rows);
      return batch;
    }
    Iterator& operator++() {
      ++position_;
      return *this;
    }
    void operator++(int) { ++position_; }
    bool operator==(End) const { return position_ == batches_->size(); }

   private:
    const Batches* batches_;
    std::vector<std::int64_t> order_;
    std::int64_t position_ = 0;
  };

  explicit Batches(const Tensor (&sources)[N], const BatchOptions& options = {})
      : sources_(std::to_array(sources)), sampler_(sources_, options) {}

  /// The number of batches in a pass.
  std::int64_t size() const { return sampler_.batch_count(); }
  /// Starts a new pass.
  Iterator begin() const { return Iterator(*this); }
  End end() const { return {}; }

 private:
  Batch sources_;
  detail::BatchSampler sampler_;
};

struct LabelledImages {
  /// f32 [n, 1, 28, 28], from 0 to 1.
  Tensor images;
  /// i64 [n].
  Tensor labels;
};

struct Mnist {
  LabelledImages train, test;
};

/// Reads the four IDX files of MNIST, Fashion-MNIST or a set like them, gzipped or not.
Mnist load_mnist(const std::string& directory);

}  // namespace data

}  // namespace weft
