#include "backends/cpu/gemm.h"

#include <bit>

#include "core/os.h"

namespace weft::cpu {
namespace {

constexpr int64_t kFloat = sizeof(float);
constexpr int64_t kMostDepth = 1024;
/// A packed block of B is this wide, and deep enough to fill half of L2. Depth matters more than
/// width, because each part of it reads and writes all of C.
constexpr int64_t kBlockColumns = 128;
/// The rows of A that meet each panel of B in turn.
constexpr int64_t kTilesInABlock = 8;
constexpr int64_t kMostBlockRows = kTilesInABlock * GemmTiles::kMostRows;

/// Panels are as even as can be: six vectors are two threes rather than a four and a two.
int64_t panel_width_for(int64_t columns, const GemmTiles& tiles) {
  const int64_t vectors = ceil_div(columns, tiles.lanes);
  return ceil_div(vectors, ceil_div(vectors, tiles.vectors)) * tiles.lanes;
}

int64_t block_depth() { return std::min(os::l2_bytes() / 2 / kBlockColumns / kFloat, kMostDepth); }

int64_t b_bytes(const GemmShape& shape) { return shape.a_depth.numel() * shape.columns * kFloat; }

bool needs_packing(const GemmShape& shape, int64_t panel_width, int64_t tile_rows) {
  if (shape.b_column_stride != 1 && shape.columns > 1) return true;
  const bool is_one_panel = std::abs(shape.b_depth_stride) <= panel_width;
  const bool barely_reused = shape.a_rows.numel() <= 2 * tile_rows;
  return !is_one_panel && !barely_reused &&
         shape.a_depth.numel() * std::abs(shape.b_depth_stride) * kFloat > os::l2_bytes() / 4;
}

/// Tasks that share columns each pack them, so a task needs enough rows to pay for that.
int64_t most_row_tasks(const GemmShape& shape, bool packs_b, int64_t wanted_tasks) {
  if (!packs_b) return wanted_tasks;
  const int64_t fewest_rows = b_bytes(shape) <= os::l2_bytes() / 2 ? 128
                              : shape.columns < 16 * kBlockColumns ? 512
                                                                   : 1024;
  return std::clamp<int64_t>(
      static_cast<int64_t>(std::bit_floor<std::uint64_t>(shape.a_rows.numel() / fewest_rows)), 1,
      wanted_tasks);
}

}  // namespace

/// The packed block of B follows it.
struct alignas(os::kCacheLine) Gemm::Scratch {
  std::array<int64_t, kMostDepth> a_depth;
  std::array<int64_t, kMostBlockRows> a_rows, c_rows, upcoming_a_rows;

  float* packed() { return reinterpret_cast<float*>(this + 1); }
};

Gemm::Gemm(const GemmShape& shape, int64_t wanted_tasks)
    : a_rows_(shape.a_rows),
      a_depth_(shape.a_depth),
      c_rows_(shape.c_rows),
      b_depth_stride_(shape.b_depth_stride),
      b_column_stride_(shape.b_column_stride),
      scatters_(shape.scatters),
      panel_width_(panel_width_for(shape.columns, *tiles_)),
      tile_rows_(tiles_->rows[panel_width_ / tiles_->lanes]),
      packs_b_(needs_packing(shape, panel_width_, tile_rows_)),
      depth_(a_depth_.size(), ceil_div(a_depth_.size(), block_depth())),
      block_columns_(ceil_div(kBlockColumns * block_depth() / ceil_div(depth_.count, depth_.tasks),
                              panel_width_) *
                     panel_width_),
      columns_(shape.columns, 1),
      rows_(a_rows_.size(), most_row_tasks(shape, packs_b_, wanted_tasks), tile_rows_) {
  // A narrow task reads all of its rows of A for little work, so wide products keep whole blocks.
  constexpr int64_t kEnoughTasks = 8;
  const int64_t whole_blocks =
      std::max(ceil_div(shape.columns, block_columns_), ceil_div(kEnoughTasks, rows_.tasks));
  columns_ = Split(shape.columns, std::min(wanted_tasks / rows_.tasks, whole_blocks), panel_width_);
}

int64_t Gemm::scratch_bytes() const {
  const int64_t packed = std::min(block_columns_, round_up(columns_.count, panel_width_)) *
                         ceil_div(depth_.count, depth_.tasks);
  return int64_t{sizeof(Scratch)} + (packs_b_ ? packed * kFloat : 0);
}

void Gemm::run(Range rows, Range columns, const Operands& operands, std::byte* scratch) const {
  for (int64_t column = columns.begin; column < columns.end; column += block_columns_) {
    const Range block{column, std::min(column + block_columns_, columns.end)};
    for (int64_t part = 0; part < depth_.tasks; ++part) {
      run_block(rows, block, depth_[part], operands, *reinterpret_cast<Scratch*>(scratch));
    }
  }
}

void Gemm::pack(const float* b, int64_t depth, int64_t columns, float* packed) const {
  if (b_column_stride_ == 1)
    return loops_->pack_panels(b, b_depth_stride_, packed, panel_width_, depth, columns);
  for (int64_t column = 0; column < columns; column += panel_width_) {
    const int64_t width = std::min(panel_width_, columns - column);
    const float* from = b + (column * b_column_stride_);
    float* to = packed + (column * depth);
    if (b_column_stride_ == 0) {
      loops_->copy_rows(from, b_depth_stride_, 0, to, panel_width_, depth, width);
    } else if (b_depth_stride_ == 1) {
      loops_->transpose(from, b_column_stride_, to, panel_width_, width, depth);
    } else {
      for (int64_t k = 0; k < depth; ++k) {
        for (int64_t n = 0; n < width; ++n)
          to[(k * panel_width_) + n] = from[(k * b_depth_stride_) + (n * b_column_stride_)];
      }
    }
  }
}

void Gemm::run_block(Range rows, Range columns, Range depth, const Operands& operands,
                     Scratch& scratch) const {
  const float* b =
      operands.b + (depth.begin * b_depth_stride_) + (columns.begin * b_column_stride_);
  if (packs_b_) pack(b, depth.size(), columns.size(), scratch.packed());
  const bool is_last = depth.end == depth_.count;
  Panel panel{.a = operands.a,
              .a_depth = a_depth_.get(depth.begin, depth.size(), scratch.a_depth.data()),
              .depth = depth.size(),
              .b = nullptr,
              .b_stride = packs_b_ ? panel_width_ : b_depth_stride_,
              .c = nullptr,
              .last_lanes = 0,
              .adds_c = depth.begin > 0 && !scatters_,
              .relu = is_last && operands.relu,
              .scatters = scatters_};
  const int64_t block_rows = kTilesInABlock * tile_rows_;
  for (int64_t row = rows.begin; row < rows.end; row += block_rows) {
    const int64_t count = std::min(block_rows, rows.end - row);
    const int64_t* a_rows = a_rows_.get(row, count, scratch.a_rows.data());
    const int64_t* c_rows = c_rows_.get(row, count, scratch.c_rows.data());
    const int64_t* upcoming =
        packs_b_ && row + (2 * block_rows) <= rows.end
            ? a_rows_.get(row + block_rows, block_rows, scratch.upcoming_a_rows.data())
            : nullptr;
    int64_t fetched = 0;
    for (int64_t column = columns.begin; column < columns.end; column += panel_width_) {
      // The first panels share out the next block of A, and any others repeat its last rows.
      constexpr int64_t kFetchedByAPanel = kTilesInABlock * Panel::kUpcomingPerTile;
      fetched += kFetchedByAPanel;
      panel.upcoming_a_rows = upcoming == nullptr
                                  ? nullptr
                                  : upcoming + std::min(fetched, block_rows) - kFetchedByAPanel;
      const auto if_last = [&](const float* operand) {
        return is_last && operand != nullptr ? operand + column : nullptr;
      };
      const int64_t width = std::min(panel_width_, columns.end - column);
      const int64_t vectors = ceil_div(width, tiles_->lanes);
      panel.b = packs_b_ ? scratch.packed() + ((column - columns.begin) * depth.size())
                         : b + (column - columns.begin);
      panel.c = operands.c + column;
      panel.last_lanes = width - ((vectors - 1) * tiles_->lanes);
      panel.bias = if_last(operands.bias);
      panel.addend = if_last(operands.addend);
      panel.gate = if_last(operands.gate);
      run_panel(panel, vectors, a_rows, c_rows, count);
    }
  }
}

// Tiles are as even as can be too, since a short one cannot keep the multipliers busy.
void Gemm::run_panel(const Panel& panel, int64_t vectors, const int64_t* a_rows,
                     const int64_t* c_rows, int64_t rows) const {
  const auto& multiply = tiles_->multiply[vectors];
  const int64_t tiles = ceil_div(rows, tiles_->rows[vectors]);
  const int64_t height = rows / tiles, taller = rows % tiles;
  if (taller > 0) multiply[height + 1](panel, a_rows, c_rows, taller);
  const int64_t done = taller * (height + 1);
  multiply[height](panel, a_rows + done, c_rows + done, tiles - taller);
}

Gemm::Operands operands_of(const Task& task, std::size_t output, const Epilogue& epilogue) {
  const auto if_any = [&](std::optional<int> input) {
    return input ? task.operand<const float>(*input) : nullptr;
  };
  return {task.operand<float>(0), task.operand<float>(1),  task.operand<float>(output),
          if_any(epilogue.bias),  if_any(epilogue.addend), epilogue.relu,
          if_any(epilogue.gate)};
}

}  // namespace weft::cpu
