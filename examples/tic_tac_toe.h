#pragma once

// The rules of tic-tac-toe, and a search that needs a judge for the positions where it stops.

#include <algorithm>
#include <array>
#include <optional>
#include <random>
#include <vector>

/// Seen by the player to move: 1 is theirs, -1 the other's and 0 empty.
using Board = std::array<float, 9>;

/// -1 if the player to move has lost, 0 for a draw, and nothing if the game goes on.
inline std::optional<float> outcome(const Board& board) {
  constexpr int kLines[8][3] = {{0, 1, 2}, {3, 4, 5}, {6, 7, 8}, {0, 3, 6},
                                {1, 4, 7}, {2, 5, 8}, {0, 4, 8}, {2, 4, 6}};
  for (const auto& [a, b, c] : kLines) {
    if (board[a] + board[b] + board[c] == -3) return -1;
  }
  if (std::ranges::count(board, 0) == 0) return 0;
  return std::nullopt;
}

/// The board after each legal move, as the other player sees it.
inline std::vector<Board> moves(Board board) {
  for (float& cell : board) cell = -cell;
  std::vector<Board> all;
  for (std::size_t cell = 0; cell < board.size(); ++cell) {
    if (board[cell] == 0) all.emplace_back(board)[cell] = -1;
  }
  return all;
}

inline Board random_move(const Board& board, std::mt19937& dice) {
  const std::vector<Board> all = moves(board);
  return all[dice() % all.size()];
}

struct Choice {
  Board next;
  /// For the player who chooses: from -1, a sure loss, to 1.
  float value;
};

/// Negamax, `depth` moves ahead. `judge(board)` guesses a board's value for the player to move.
template <class Judge>
Choice search(const Board& board, int depth, const Judge& judge) {
  Choice best{.next = {}, .value = -2};
  for (const Board& next : moves(board)) {
    std::optional<float> for_other = outcome(next);
    if (!for_other) for_other = depth > 1 ? search(next, depth - 1, judge).value : judge(next);
    if (-*for_other > best.value) best = {next, -*for_other};
  }
  return best;
}
