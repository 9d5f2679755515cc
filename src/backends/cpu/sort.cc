// Each element becomes an unsigned key in the same order. The keys' leading bits and the position
// share one word, so that sorting words is stable, and only words that tie need a second look.

#include <bit>
#include <cmath>
#include <numeric>

#include "backends/cpu/kernels.h"

namespace weft::cpu {
namespace {

using Word = std::uint64_t;

template <class T>
Word key_of(T value) {
  using Bits = Wrapping<std::conditional_t<sizeof(T) == 4, std::int32_t, int64_t>>;
  constexpr Bits kSign = Bits{1} << (8 * sizeof(T) - 1);
  if constexpr (std::floating_point<T>) {
    const auto bits = std::bit_cast<Bits>(value == 0 ? T{0} : value);
    return std::isnan(value) ? ~Bits{0} : (bits & kSign) != 0 ? ~bits : bits | kSign;
  } else {
    return static_cast<Bits>(value) ^ kSign;
  }
}

/// Sorts by the bits from `lowest` up to `highest`, and returns whichever array holds the result.
std::span<Word> radix_sort(std::span<Word> words, std::span<Word> spare, int lowest, int highest) {
  constexpr int kMostDigitBits = 11;
  const int passes =
      static_cast<int>(ceil_div(highest - lowest, words.size() < 2048 ? 8 : kMostDigitBits));
  std::array<std::size_t, 1 << kMostDigitBits> starts;
  for (int pass = 0; pass < passes; ++pass) {
    const int shift = lowest + ((highest - lowest) * pass / passes);
    const Word digits = Word{1} << (lowest + ((highest - lowest) * (pass + 1) / passes) - shift);
    std::fill_n(starts.begin(), digits, 0);
    for (const Word word : words) ++starts[(word >> shift) & (digits - 1)];
    std::exclusive_scan(starts.begin(), starts.begin() + digits, starts.begin(), std::size_t{0});
    for (const Word word : words) spare[starts[(word >> shift) & (digits - 1)]++] = word;
    std::swap(words, spare);
  }
  return words;
}

/// Each word goes where the count of smaller ones says, which takes no branch.
std::span<Word> sort_by_counting(std::span<const Word> words, std::span<Word> sorted) {
  for (const Word word : words)
    sorted[std::ranges::count_if(words, [&](Word other) { return other < word; })] = word;
  return sorted;
}

/// By insertion, which most keys skip after one comparison.
std::span<const Word> best_few(std::span<const Word> keys, std::span<Word> best) {
  Word worst = 0;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (i >= best.size() && keys[i] >= worst) continue;
    std::size_t place = std::min(i, best.size() - 1);
    for (; place > 0 && keys[i] < keys[best[place - 1]]; --place) best[place] = best[place - 1];
    best[place] = i;
    worst = keys[best[std::min(i, best.size() - 1)]];
  }
  return best;
}

/// The positions of the first `count` keys in order. `room` has two words for each key. Keys
/// that may be evenly spread, as random integers are, are mostly told apart by a few bits.
std::span<const Word> order_of(std::span<const Word> keys, std::size_t count, Word* room,
                               bool evenly_spread) {
  constexpr std::size_t kShort = 32;
  std::span<Word> words(room, keys.size());
  const auto comes_first = [&](Word a, Word b) {
    return keys[a] != keys[b] ? keys[a] < keys[b] : a < b;
  };
  if (count <= kShort && count * 2 < keys.size()) return best_few(keys, words.first(count));
  const auto [least, most] = std::ranges::minmax(keys);
  const int position_bits = std::bit_width(keys.size()), key_bits = std::bit_width(most - least);
  const int kept = std::min(
      {key_bits, 64 - position_bits, key_bits == 64 && evenly_spread ? position_bits + 2 : 33});
  for (std::size_t i = 0; i < keys.size(); ++i)
    words[i] = ((keys[i] - least) >> (key_bits - kept) << position_bits) | i;
  const std::span spare(room + keys.size(), keys.size());
  words = keys.size() <= kShort ? sort_by_counting(words, spare)
                                : radix_sort(words, spare, position_bits, position_bits + kept);
  for (auto first = words.begin(); first != words.end();) {
    const Word leading = *first >> position_bits;
    auto last = first;
    for (; last != words.end() && *last >> position_bits == leading; ++last)
      *last &= (Word{1} << position_bits) - 1;
    if (kept < key_bits && last - first > 1) std::sort(first, last, comes_first);
    first = last;
  }
  return words.first(count);
}

}  // namespace

Runnable prepare_sort(const Kernel& kernel) {
  const auto& op = std::get<ir::Sort>(kernel.op);
  const Around shape(kernel.inputs[0].layout, op.axis);
  const int64_t count = kernel.outputs[0].shape()[op.axis];
  const Word flip = op.descending ? ~Word{0} : 0;
  const Split lines(shape.outer * shape.inner, tasks_for(kernel));
  return visit_wide(kernel.inputs[0].dtype, [&]<class T>(T) {
    const auto run = [=](const Task& task) {
      const std::span keys(reinterpret_cast<Word*>(task.scratch), shape.size);
      for (auto [line, end] = lines[task.index]; line < end; ++line) {
        const int64_t block = line / shape.inner * shape.inner, column = line % shape.inner;
        const T* values = task.operand<T>(0) + (block * shape.size) + column;
        for (int64_t i = 0; i < shape.size; ++i) keys[i] = key_of(values[i * shape.inner]) ^ flip;
        const std::span<const Word> order =
            order_of(keys, count, keys.data() + shape.size, std::integral<T>);
        Word* positions = task.operand<Word>(1) + (block * count) + column;
        for (int64_t i = 0; i < count; ++i) positions[i * shape.inner] = order[i];
      }
    };
    return Runnable{run, lines.tasks, 3 * shape.size * int64_t{sizeof(Word)}};
  });
}

}  // namespace weft::cpu
