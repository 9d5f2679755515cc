#pragma once

#include <bitset>
#include <cstdint>
#include <vector>

#include "encoder.h"
#include "file.h"
#include "index_table.h"
#include "text.h"

namespace weft::models::tokenizing {

/// BPE's rules for which two tokens become one.
class Merges {
 public:
  Merges(const MergeList& list, const Vocabulary& vocabulary);

  /// False if no merge joins a token that ends in `left` to one that starts with `right`. The text
  /// on either side can then be merged alone, which keeps the heap small even if nothing has split
  /// the text into words.
  bool may_join(CodePoint left, CodePoint right) const { return seams_[seam_of(left, right)]; }

  /// Merges the symbols, lowest rank first and then leftmost, and moves them to the ids.
  void apply(Encoding& encoding) const;

 private:
  struct Merge {
    Id left, right, result;
  };
  static constexpr int kSeamBits = 19;

  static std::uint64_t key_of(std::uint64_t left, std::uint64_t right) {
    return left << 24 | right;
  }
  static std::size_t seam_of(CodePoint left, CodePoint right) {
    return scrambled(key_of(left, right)) >> (64 - kSeamBits);
  }
  auto is_merge_of(Id left, Id right) const {
    return [=, this](std::uint32_t rank) {
      return by_rank_[rank].left == left && by_rank_[rank].right == right;
    };
  }
  void propose(std::uint32_t position, Encoding& encoding) const;
  void merge_with_next(std::uint32_t position, Encoding& encoding) const;

  std::vector<Merge> by_rank_;
  IndexTable ranks_;
  std::bitset<1 << kSeamBits> seams_;  // By hash: a collision only costs a little time.
};

}  // namespace weft::models::tokenizing
