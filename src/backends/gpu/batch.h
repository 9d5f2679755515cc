#pragma once

// A script as lists of launches, with its loops unrolled.

#include "backends/gpu/script.h"

namespace weft::gpu {

/// What differs from call to call. Each external has a slot after these.
enum Slot : int { kZeroSlot, kMemorySlot, kFlagSlot, kReportSlot, kCallSlot, kFirstExternalSlot };

/// A word that is `offset` more than a slot's value.
struct Relative {
  int slot;
  std::int64_t offset;

  std::uint64_t in(std::span<const std::uint64_t> slots) const { return slots[slot] + offset; }
};

/// Shaders read their arguments from a table that is uploaded for each call. So a recording holds
/// no address but the table's, unless it has library calls.
struct Batch {
  struct Entry {
    const Job* job;
    const Action* action;
    bool waits;
    /// Where its arguments start.
    std::size_t first_word;
  };

  /// For a table at this address.
  std::vector<Launch> launches(Address table, std::span<const std::uint64_t> slots) const;

  std::vector<Entry> entries;
  std::vector<Relative> words;
  /// The words that library calls take.
  std::vector<Relative> library_words;
};

/// A callback or half of an exchange, which the host runs, and where its first input and output
/// lie.
struct Interruption {
  const plan::Kernel& kernel;
  Relative input, output;
};

/// The most launches in a batch.
inline constexpr std::int64_t kLongestBatch = 8192;

/// Gives the batches in turn. One ends where it is full, or where the host is to run a kernel after
/// it.
void for_each_batch(const Script& script, std::size_t externals,
                    detail::FunctionRef<void(Batch&, const Interruption*)> take);

}  // namespace weft::gpu
