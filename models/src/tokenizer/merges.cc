#include "merges.h"

#include <algorithm>
#include <functional>
#include <string_view>

#include "fail.h"

namespace weft::models::tokenizing {
namespace {

constexpr std::uint32_t kNone = IndexTable::kAbsent;

}  // namespace

Merges::Merges(const MergeList& list, const Vocabulary& vocabulary) {
  const std::size_t count = list.sizes.size() / 2;
  if (count > IndexTable::kMaxSize) fail("there are more than {} merges", IndexTable::kMaxSize);
  by_rank_.reserve(count);
  ranks_ = IndexTable(count);
  const auto id_of = [&](std::string_view token) { return vocabulary.require(token, "a merge"); };
  std::string_view rest = list.text;
  for (std::uint32_t rank = 0; rank < count; ++rank) {
    const std::string_view both = rest.substr(0, list.sizes[2 * rank] + list.sizes[2 * rank + 1]);
    const std::string_view left = both.substr(0, list.sizes[2 * rank]);
    const std::string_view right = both.substr(left.size());
    const Merge merge{id_of(left), id_of(right), id_of(both)};
    by_rank_.push_back(merge);
    ranks_.set(key_of(merge.left, merge.right), is_merge_of(merge.left, merge.right), rank);
    seams_.set(seam_of(last_character(left), first_character(right)));
    rest.remove_prefix(both.size());
  }
}

// Puts on the heap the merge of a symbol with the next, if there is one.
void Merges::propose(std::uint32_t position, Encoding& encoding) const {
  Symbol& symbol = encoding.symbols[position];
  symbol.rank = kNone;
  if (symbol.next == encoding.symbols.size()) return;
  const Id right = encoding.symbols[symbol.next].id;
  symbol.rank = ranks_.find(key_of(symbol.id, right), is_merge_of(symbol.id, right));
  if (symbol.rank == kNone) return;
  encoding.heap.push_back(std::uint64_t{symbol.rank} << 32 | position);
  std::ranges::push_heap(encoding.heap, std::greater{});
}

void Merges::merge_with_next(std::uint32_t position, Encoding& encoding) const {
  std::vector<Symbol>& symbols = encoding.symbols;
  Symbol& symbol = symbols[position];
  Symbol& absorbed = symbols[symbol.next];
  symbol.id = by_rank_[symbol.rank].result;
  symbol.next = absorbed.next;
  absorbed.rank = kNone;
  if (symbol.next < symbols.size()) symbols[symbol.next].previous = position;
  propose(position, encoding);
  if (position > 0) propose(symbol.previous, encoding);
}

void Merges::apply(Encoding& encoding) const {
  std::vector<Symbol>& symbols = encoding.symbols;
  for (std::uint32_t i = 0; i < symbols.size(); ++i) {
    symbols[i].previous = i - 1;
    symbols[i].next = i + 1;
    propose(i, encoding);
  }
  while (!encoding.heap.empty()) {
    std::ranges::pop_heap(encoding.heap, std::greater{});
    const auto rank = static_cast<std::uint32_t>(encoding.heap.back() >> 32);
    const auto position = static_cast<std::uint32_t>(encoding.heap.back());
    encoding.heap.pop_back();
    // The rank has changed if either symbol has been merged since.
    if (symbols[position].rank == rank) merge_with_next(position, encoding);
  }
  for (std::size_t i = 0; i < symbols.size(); i = symbols[i].next) {
    encoding.ids.push_back(symbols[i].id);
  }
  symbols.clear();
}

}  // namespace weft::models::tokenizing
