#pragma once

#include <weft/variable.h>

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "core/memory.h"

namespace weft::ir {

/// The state behind a Variable. One lock, in cell.cc, guards all cells, so that a call can take
/// several at one instant; it is never held while computing.
struct Cell {
  static const std::shared_ptr<Cell>& of(const Variable& variable);

  TensorType type;
  Buffer buffer;
  std::atomic<bool> frozen = false;

  bool has_writer = false;
  bool being_overwritten = false;
  int waiting_readers = 0;
};

using CellPtr = std::shared_ptr<Cell>;

/// The cells' values at one instant.
std::vector<Tensor> snapshot(std::span<const CellPtr> cells);

/// What one call does with one cell.
struct CellUse {
  Cell* cell = nullptr;
  /// The type that the plan reads or writes.
  const TensorType* type = nullptr;
  bool writes = false;
  /// The old value that the plan reads, if any, and where it writes the new one. They are one
  /// buffer when nothing else holds the old value.
  Buffer before = nullptr;
  std::byte* after = nullptr;
  /// The new value's own buffer. A caller whose new value exists already sets it beforehand.
  Buffer fresh = nullptr;
};

/// A call's hold on its cells. Writers take turns, and a reader waits only while a value is being
/// overwritten in place. Unless `commit` is called, no cell takes a new buffer.
class CellLock {
 public:
  enum class Reads : bool {
    /// Each `before` is set to the cell's value.
    current,
    /// Each `before` is a snapshot that the caller took, or null.
    given,
  };

  CellLock(std::span<CellUse> uses, Reads reads);
  CellLock(const CellLock&) = delete;
  CellLock& operator=(const CellLock&) = delete;
  ~CellLock();

  /// False if a cell's current value is not of the expected type. Nothing is held then.
  bool held() const { return held_; }
  /// Says where each new value goes, by setting `after`.
  void prepare_writes();
  void commit() { committed_ = true; }

 private:
  std::span<CellUse> uses_;
  bool held_ = false;
  bool committed_ = false;
};

}  // namespace weft::ir
