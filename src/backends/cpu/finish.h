#pragma once

#include <cstdint>

#include "backends/host/executor.h"
#include "plan/epilogue.h"

namespace weft::cpu {

/// The steps after an f32 product, in order. The addend and the gate are indexed as its result is.
struct Finish {
  /// Applies an activation in place, to these rows of this many columns.
  using Curve = void (*)(float* c, const std::int64_t* rows, std::int64_t count,
                         std::int64_t columns, float slope);

  const float* bias = nullptr;
  const float* addend = nullptr;
  bool relu = false, is_capped = false;
  float ceiling = 0;
  const float* gate = nullptr;
  /// It needs too many registers to share with a tile, so it runs on results that were just stored.
  Curve curve = nullptr;
  float slope = 0;

  /// To a result that starts this many elements, and columns, further on.
  void move(std::int64_t elements, std::int64_t columns) {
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

 private:
  plan::Epilogue epilogue_;
  Finish::Curve curve_;
};

}  // namespace weft::cpu
