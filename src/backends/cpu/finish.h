#pragma once

#include <cstdint>

#include "backends/host/executor.h"
#include "plan/epilogue.h"

namespace weft::cpu {

/// Applies an activation in place, to these rows of this many columns.
using Curve = void (*)(float* c, const std::int64_t* rows, std::int64_t count, std::int64_t columns,
                       float slope);

/// The steps that only a product of integers has.
struct IntegerFinish {
  // These come first. All but the flag are for each column.
  const std::int32_t *offsets = nullptr, *bias = nullptr;
  bool converts_to_f32 = false;
  const float* scales = nullptr;
  /// For all columns, if there are no `scales`.
  float scale = 1;

  // These come last: clamp(round(curve(x) / divisor) + zero, lowest, lowest + 255) - subtrahend.
  Curve curve = nullptr;
  float divisor = 1, zero = 0, lowest = 0;
  std::int32_t subtrahend = 0;
  /// They are left out if it is 4.
  std::int64_t result_bytes = 4;
};

/// The steps after a product, in order. The addend and the gate are indexed as its result is.
struct Finish {
  const float* bias = nullptr;
  const float* addend = nullptr;
  bool relu = false, is_capped = false;
  float ceiling = 0;
  const float* gate = nullptr;
  /// It needs too many registers to share with a tile, so it runs on results that were just stored.
  Curve curve = nullptr;
  float slope = 0;
  /// It does not move, so `column` says how far along it this is.
  const IntegerFinish* integer = nullptr;
  std::int64_t column = 0;

  /// To a result that starts this many elements, and columns, further on.
  void move(std::int64_t elements, std::int64_t columns) {
    column += columns;
    if (bias != nullptr) bias += columns;
    if (addend != nullptr) addend += elements;
    if (gate != nullptr) gate += elements;
  }
};

/// A product's epilogue, until it has the addresses of a task.
class Finisher {
 public:
  explicit Finisher(const plan::Kernel& product);

  Finish for_task(const host::Task& task) const;
  /// For any product. The result may point to `room`.
  Finish for_task(const host::Task& task, IntegerFinish& room) const;

 private:
  plan::Epilogue epilogue_;
  ir::Narrowing narrowing_;
  std::int64_t columns_, result_bytes_;
  bool has_one_scale_;
  Curve curve_;
};

}  // namespace weft::cpu
