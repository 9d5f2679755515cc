#pragma once

#include <cstdint>

namespace weft::ir {

/// The part of a program that a node or kernel belongs to: one of these two, or a positive number
/// for one call of a `checkpoint`. Checkpoints count only once the kernels are settled, so they
/// cannot change a result.
using Phase = std::int64_t;
inline constexpr Phase kPlainPhase = 0, kBackwardPhase = -1;

Phase new_checkpoint_phase();

/// While it lives, this thread's new nodes get this phase. A backward pass stays one
/// throughout, and a plain phase changes nothing.
class InPhase {
 public:
  explicit InPhase(Phase phase) : outer_(current_) {
    if (outer_ != kBackwardPhase && phase != kPlainPhase) current_ = phase;
  }
  InPhase(const InPhase&) = delete;
  InPhase& operator=(const InPhase&) = delete;
  ~InPhase() { current_ = outer_; }

  static Phase current() { return current_; }

 private:
  static inline thread_local Phase current_ = kPlainPhase;
  Phase outer_;
};

}  // namespace weft::ir
