#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

namespace weft::models::tokenizing {

/// Spreads a key over the high bits, which are the ones to use.
constexpr std::uint64_t scrambled(std::uint64_t key) { return key * 0x9e3779b97f4a7c15; }

/// A hash table of indices into an array that holds the keys, at four bytes a slot. The standard
/// containers would take several times the memory, and an allocation for each token.
class IndexTable {
  static constexpr int kIndexBits = 22;
  static constexpr std::uint32_t kIndexMask = (1U << kIndexBits) - 1;

 public:
  static constexpr std::uint32_t kMaxSize = kIndexMask;
  static constexpr std::uint32_t kAbsent = std::numeric_limits<std::uint32_t>::max();

  explicit IndexTable(std::size_t size = 0)
      : slots_(std::bit_ceil(size + size / 2 + 2), kAbsent),
        shift_(64 - std::countr_zero(slots_.size())) {}

  /// `is_key(index)` says whether that index has the key in question.
  std::uint32_t find(std::uint64_t hash, const auto& is_key) const {
    const std::uint32_t slot = slots_[position_of(hash, is_key)];
    return slot == kAbsent ? kAbsent : slot & kIndexMask;
  }

  void set(std::uint64_t hash, const auto& is_key, std::uint32_t index) {
    slots_[position_of(hash, is_key)] = tag_of(hash) | index;
  }

 private:
  // A slot's spare bits hold more of the hash, so that few wrong keys are even looked at.
  static std::uint32_t tag_of(std::uint64_t hash) {
    return static_cast<std::uint32_t>(scrambled(hash) >> 32) << kIndexBits;
  }

  std::size_t position_of(std::uint64_t hash, const auto& is_key) const {
    const std::uint32_t tag = tag_of(hash);
    for (std::size_t i = scrambled(hash) >> shift_;; i = (i + 1) & (slots_.size() - 1)) {
      const std::uint32_t slot = slots_[i];
      if (slot == kAbsent || ((slot & ~kIndexMask) == tag && is_key(slot & kIndexMask))) return i;
    }
  }

  std::vector<std::uint32_t> slots_;
  int shift_;
};

}  // namespace weft::models::tokenizing
