#pragma once

#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/cases.h"

namespace weft::test {

using DTypes = std::vector<DType>;
/// Other sizes for a row's inputs: one entry for each of them, or one for all.
using InputSizes = std::vector<Sizes>;

/// One line of the table, and the variations of it that kernels tend to get wrong. The line runs in
/// each of its dtypes, and the variations in f32.
class Row {
 public:
  explicit Row(Case line) : line_(std::move(line)) {}

  Row& in(DTypes dtypes);

  /// Reads each input in turn through each kind of view.
  Row& views();
  /// Gives the inputs that have the first one's shape each rank from `lowest` to 7.
  Row& ranks(int lowest);
  /// Empties the first axis of the inputs in which it is as long as in the first.
  Row& empty();
  Row& also(InputSizes sizes);
  /// For inputs of any one shape: views, ranks, lengths and non-finite values.
  Row& elementwise();
  /// Says that an input indexes this axis of the first, so that its range follows the sizes.
  Row& indexed_by(std::size_t input, std::size_t axis);

  /// Benchmarks it at about a thousand elements, and at about a million or as a realistic layer.
  Row& timed(InputSizes small = {{32, 32}}, InputSizes large = {{1024, 1024}});
  /// Also benchmarks the large size in these dtypes.
  Row& timed_in(DTypes dtypes);

  /// The inputs only describe what to make, so they have no gradient and no strides worth timing.
  Row& creates();
  // See Traits for these.
  Row& no_gradient();
  Row& kinked();
  Row& random();
  Row& eager();
  Row& condition(double factor);

  std::string family() const { return line_.name.substr(0, line_.name.find(' ')); }
  const Traits& traits() const { return line_.traits; }
  std::vector<Case> cases() const;
  std::vector<Benchmark> benchmarks() const;

 private:
  struct Indexing {
    std::size_t input, axis;
  };

  Case resized(const InputSizes& sizes) const;
  Benchmark benchmark(const char* size_name, const InputSizes& sizes, DType dtype,
                      bool strided) const;

  Case line_;
  std::vector<InputSizes> other_sizes_;
  std::optional<Indexing> indexing_;
  InputSizes small_, large_;
  DTypes timed_dtypes_;
  bool views_ = false, elementwise_ = false, creates_ = false;
};

class CaseTable {
 public:
  /// The row stays at its address.
  Row& add(std::string name, std::string torch, std::vector<Input> inputs, Function function);

  const std::deque<Row>& rows() const { return rows_; }

 private:
  std::deque<Row> rows_;
};

}  // namespace weft::test
