#pragma once

#include <weft/detail/function_ref.h>
#include <weft/tensor.h>

#include <memory>
#include <vector>

namespace weft {

namespace ir {
struct Cell;
}

struct VariableOptions {
  /// Optimizers and `grad` pass over a frozen variable.
  bool frozen = false;
};

/// The only mutable thing: a weight, optimizer state or random state. It cannot be copied by
/// accident: `clone` copies and `share` ties.
class Variable {
 public:
  /// Computes `value` and holds it.
  explicit Variable(const Tensor& value, const VariableOptions& options = {});
  /// Wraps the caller's row-major memory, which each call then reads, and writes land in. The
  /// memory must last until the variable is pointed elsewhere or is no longer used.
  explicit Variable(const MemoryView& memory, const VariableOptions& options = {});
  Variable(Variable&&) = default;
  /// Makes this another variable. A compiled function that used the old one traces again.
  Variable& operator=(Variable&& other) noexcept;
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable();

  /// A snapshot, which later writes do not change.
  Tensor value() const;
  operator Tensor() const { return value(); }
  TensorType type() const;
  DType dtype() const { return type().dtype; }
  Shape shape() const { return type().shape; }
  template <Integer T>
  Tensor operator[](T index) const {
    return value()[index];
  }

  /// Replaces the value with one of the same dtype. Outside `compile` the shape may change.
  void assign(Tensor value);
  /// Like `assign`, but the dtype and the device may change too. Not inside `compile`.
  void reset(const Tensor& value);
  /// From now on wraps this memory, which has the same dtype and any shape. Not inside `compile`.
  void point_at(const MemoryView& memory);

  bool frozen() const;
  void set_frozen(bool frozen);
  /// Whether it was made frozen, as a running statistic or a table is.
  bool is_buffer() const;

  /// A new variable with this one's value.
  Variable clone() const;
  /// A second handle to this same variable.
  Variable share() const { return Variable(cell_); }
  /// Whether the two are handles to one variable.
  bool is(const Variable& other) const { return cell_ == other.cell_; }
  /// Equal for all handles to one variable, for use as a key.
  const void* id() const { return cell_.get(); }

 private:
  friend struct ir::Cell;
  explicit Variable(std::shared_ptr<ir::Cell> cell) : cell_(std::move(cell)), is_original_(false) {}

  std::shared_ptr<ir::Cell> cell_;
  bool is_original_ = true;
};

/// Runs `body` with its writes held back, then computes them and the tensors that it returns as
/// one plan. Other threads see all of the writes or none; if anything throws, none happens. The
/// plan takes the variables' values at one instant, but one that `body` itself looks at may be
/// older.
std::vector<Tensor> transaction(detail::FunctionRef<std::vector<Tensor>()> body);

}  // namespace weft
