#include "backends/cpu/gemm.h"

#include <bit>
#include <numeric>

#include "backends/cpu/stream.h"
#include "core/os.h"

namespace weft::cpu {
namespace {

/// A packed block of B is this wide, and deep enough to fill half of L2. Depth matters more than
/// width, because each part of it reads and writes all of C.
constexpr int64_t kBlockColumns = 128;
/// The rows of A that meet each panel of B in turn.
constexpr int64_t kTilesInABlock = 8;
constexpr int64_t kFewestFarResults = 1 << 14;
constexpr int64_t kMostBlockRows = kTilesInABlock * GemmTiles::kMostRows;

bool is_narrow(const GemmShape& shape) { return shape.narrowing != ir::Narrowing::none; }

int64_t bytes_each(const GemmShape& shape) {
  return static_cast<int64_t>(size_of(is_narrow(shape) ? DType::f32 : shape.dtype));
}

GemmShape in_words(GemmShape shape) {
  const int64_t count = depth_in_a_word(shape.narrowing);
  if (count == 1) return shape;
  for (int64_t& stride : shape.a_rows.strides) stride /= count;
  shape.a_depth = cpu::in_words(shape.a_depth, shape.a_depth.rank() - 1, count);
  shape.b_column_stride /= count;
  return shape;
}

const GemmTiles& tiles_for(const GemmShape& shape) {
  if (depth_in_a_word(shape.narrowing) > 1) return narrow_tiles(shape.narrowing);
  return gemm_tiles(shape.dtype, shape.per_column);
}

int64_t block_depth(const GemmShape& shape) {
  return std::min(os::l2_bytes() / 2 / kBlockColumns / bytes_each(shape), kMostDepth);
}

Split parts_of_depth(const GemmShape& shape) {
  const int64_t depth = shape.a_depth.numel();
  // Each part but the last leaves its sums in C, so there must be room for them.
  const bool has_room = size_of(shape.dtype) >= sizeof(float);
  return {depth, has_room ? ceil_div(depth, block_depth(shape)) : 1,
          reads_blocks(shape.narrowing) ? ir::Blocks::kSize : Panel::kRun};
}

int64_t b_bytes(const GemmShape& shape) {
  return shape.a_depth.numel() * shape.columns * bytes_each(shape);
}

bool needs_packing(const GemmShape& shape, int64_t panel_width, int64_t tile_rows) {
  if (shape.panel > 0) return false;
  if (is_narrow(shape) || (shape.b_column_stride != 1 && shape.columns > 1)) return true;
  if (shape.per_column) return false;
  const bool is_one_panel = std::abs(shape.b_depth_stride) <= panel_width;
  const bool barely_reused = shape.a_rows.numel() <= 2 * tile_rows;
  return !is_one_panel && !barely_reused &&
         shape.a_depth.numel() * std::abs(shape.b_depth_stride) * bytes_each(shape) >
             os::l2_bytes() / 4;
}

/// Reading down the columns of a wide matrix takes a cache line for each step, all in a few sets.
bool needs_turning(const GemmShape& shape) {
  constexpr int64_t kFewestColumns = 48, kFewestElements = 1 << 14;
  const Layout rows = shape.a_rows.collapsed(), depth = shape.a_depth.collapsed();
  return shape.dtype == DType::f32 && !is_narrow(shape) && !shape.per_column && rows.rank() == 1 &&
         rows.strides[0] == 1 && depth.rank() == 1 && depth.strides[0] > 2 * kLine &&
         shape.columns >= kFewestColumns && rows.numel() * depth.numel() >= kFewestElements;
}

bool has_runs(const Layout& depth) {
  const Layout runs = depth.collapsed();
  return runs.strides.back() == 1 && (runs.rank() == 1 || runs.shape.back() % Panel::kRun == 0);
}

/// Tasks that share columns each pack or fetch them, so a task needs enough rows to pay for that.
int64_t most_row_tasks(const GemmShape& shape, bool packs_b, int64_t wanted_tasks) {
  const bool stays_in_cache = b_bytes(shape) <= os::l2_bytes() / 2;
  if (!packs_b && shape.panel == 0) return wanted_tasks;
  const int64_t fewest_rows = shape.panel > 0 && needs_turning(shape) ? 48
                              : shape.panel > 0                       ? (stays_in_cache ? 24 : 192)
                              : stays_in_cache                        ? 128
                              : shape.columns < 8 * kBlockColumns     ? 512
                              : shape.columns < 12 * kBlockColumns    ? 1024
                                                                      : 2048;
  return std::clamp<int64_t>(
      static_cast<int64_t>(std::bit_floor<std::uint64_t>(shape.a_rows.numel() / fewest_rows)), 1,
      wanted_tasks);
}

}  // namespace

/// The turned block of A follows it, and then the packed block of B.
struct alignas(os::kCacheLine) Gemm::Scratch {
  std::array<int64_t, kMostDepth> a_depth;
  std::array<int64_t, kMostBlockRows> a_rows, c_rows, upcoming_a_rows;

  std::byte* blocks() { return reinterpret_cast<std::byte*>(this + 1); }
};

Layout in_words(Layout layout, int axis, int64_t count) {
  for (int64_t& stride : layout.strides) stride /= count;
  layout.shape[axis] /= count;
  layout.strides[axis] = 1;
  return layout;
}

Gemm::Gemm(const GemmShape& shape, int64_t wanted_tasks)
    : Gemm(in_words(shape), wanted_tasks, InWords()) {}

Gemm::Gemm(const GemmShape& shape, int64_t wanted_tasks, InWords)
    : narrowing_(shape.narrowing),
      tiles_(&tiles_for(shape)),
      element_(bytes_each(shape)),
      result_(static_cast<int64_t>(size_of(shape.dtype))),
      finish_sums_(finish_sums()),
      unpack_blocks_(reads_blocks(narrowing_) ? unpack_blocks(narrowing_) : nullptr),
      a_rows_(shape.a_rows),
      a_depth_(shape.a_depth),
      c_rows_(shape.c_rows),
      b_depth_stride_(shape.b_depth_stride),
      b_column_stride_(shape.b_column_stride),
      scatters_(shape.scatters),
      per_column_(shape.per_column),
      panel_width_(shape.panel > 0 ? shape.panel
                                   : tiles_->panel_width_for(shape.columns, shape.a_rows.numel())),
      tile_rows_(tiles_->rows[panel_width_ / tiles_->lanes]),
      is_prepacked_(shape.panel > 0),
      packs_b_(needs_packing(shape, panel_width_, tile_rows_)),
      streams_a_((packs_b_ || (is_prepacked_ && b_bytes(shape) > os::l2_bytes() / 4)) &&
                 shape.a_depth.is_row_major()),
      a_step_to_turn_(needs_turning(shape) ? shape.a_depth.collapsed().strides[0] : 0),
      a_has_runs_(a_step_to_turn_ > 0 || has_runs(shape.a_depth)),
      depth_(parts_of_depth(shape)),
      block_columns_(ceil_div(kBlockColumns * block_depth(shape) / depth_.longest(), panel_width_) *
                     panel_width_),
      turned_bytes_(a_step_to_turn_ > 0 ? kMostBlockRows * odd_lines(depth_.longest()) * element_
                                        : 0),
      columns_(shape.columns, 1),
      rows_(a_rows_.size(), most_row_tasks(shape, packs_b_, wanted_tasks), tile_rows_) {
  // A narrow task reads all of its rows of A for little work, so wide products keep whole blocks.
  constexpr int64_t kEnoughTasks = 8;
  const int64_t whole_blocks =
      std::max(ceil_div(shape.columns, block_columns_), ceil_div(kEnoughTasks, rows_.tasks));
  columns_ = Split(shape.columns, std::min(wanted_tasks / rows_.tasks, whole_blocks), panel_width_);
}

int64_t Gemm::scratch_bytes() const {
  const int64_t packed =
      std::min(block_columns_, round_up(columns_.count, panel_width_)) * depth_.longest();
  return int64_t{sizeof(Scratch)} + turned_bytes_ + (packs_b_ ? packed * element_ : 0);
}

void Gemm::run(Range rows, Range columns, const Operands& operands, std::byte* scratch) const {
  for (int64_t column = columns.begin; column < columns.end; column += block_columns_) {
    const Range block{column, std::min(column + block_columns_, columns.end)};
    for (int64_t part = 0; part < depth_.tasks; ++part) {
      Range depth = depth_[part];
      depth.end = std::min(depth.end, operands.depth_in_use);
      if (depth.size() <= 0) break;
      run_block(rows, block, depth, operands, *reinterpret_cast<Scratch*>(scratch));
    }
  }
}

Gemm::Operands Gemm::moved(Operands operands, int64_t a, int64_t b, int64_t c, int64_t bias) const {
  operands.a += a * element_;
  operands.b += b * element_;
  operands.c += c * result_;
  operands.finish.move(c, bias);
  return operands;
}

/// If B is packed already, the column is the first of a panel.
const std::byte* Gemm::place_in_b(const std::byte* b, int64_t depth, int64_t column) const {
  return b + (element_ * (is_prepacked_ ? (column * depth_.count) + (depth * panel_width_)
                                        : (depth * b_depth_stride_) + (column * b_column_stride_)));
}

void Gemm::pack(const Operands& operands, Range depth, Range columns, std::byte* packed) const {
  if (unpack_blocks_ != nullptr) {
    return unpack_blocks_({operands.b, operands.b_settings, depth_.count}, depth, columns,
                          panel_width_, reinterpret_cast<float*>(packed));
  }
  const std::byte* const b = place_in_b(operands.b, depth.begin, columns.begin);
  if (b_column_stride_ == 1) {
    const int64_t floats = element_ / int64_t{sizeof(float)};
    return loops_->pack_panels(reinterpret_cast<const float*>(b), b_depth_stride_ * floats,
                               reinterpret_cast<float*>(packed), panel_width_ * floats,
                               depth.size(), columns.size() * floats);
  }
  for (int64_t column = 0; column < columns.size(); column += panel_width_) {
    copy_grid({const_cast<std::byte*>(b) + (column * b_column_stride_ * element_), b_depth_stride_,
               b_column_stride_},
              {packed + (column * depth.size() * element_), panel_width_, 1}, depth.size(),
              std::min(panel_width_, columns.size() - column), element_, *loops_);
  }
}

/// Null if those of these columns are all 0, as they nearly always are.
const std::int32_t* Gemm::zeros_of(const Operands& operands, Range columns) const {
  if (narrowing_ != ir::Narrowing::bytes) return nullptr;
  const auto* const zeros = reinterpret_cast<const std::int32_t*>(operands.b_settings);
  const bool are_all_zero =
      std::count(zeros + columns.begin, zeros + columns.end, 0) == columns.size();
  return are_all_zero ? nullptr : zeros;
}

const std::byte* Gemm::turn(const std::byte* a, Range rows, Range depth, Scratch& scratch) const {
  const int64_t pitch = odd_lines(depth.size());
  loops_->transpose(
      reinterpret_cast<const float*>(a) + rows.begin + (depth.begin * a_step_to_turn_),
      a_step_to_turn_, reinterpret_cast<float*>(scratch.blocks()), pitch, depth.size(),
      rows.size());
  for (int64_t i = 0; i < rows.size(); ++i) scratch.a_rows[i] = i * pitch;
  std::iota(scratch.a_depth.begin(), scratch.a_depth.begin() + depth.size(), 0);
  return scratch.blocks();
}

void Gemm::run_block(Range rows, Range columns, Range depth, const Operands& operands,
                     Scratch& scratch) const {
  const auto b_at = [&](int64_t column) { return place_in_b(operands.b, depth.begin, column); };
  std::byte* const packed = scratch.blocks() + turned_bytes_;
  if (packs_b_) pack(operands, depth, columns, packed);
  const std::int32_t* const zeros = zeros_of(operands, columns);
  const bool is_last = depth.end == depth_.count;
  Panel panel{.a = operands.a,
              .a_depth = a_depth_.get(depth.begin, depth.size(), scratch.a_depth.data()),
              .depth = depth.size(),
              .b = nullptr,
              .b_stride = packs_b_ || is_prepacked_ ? panel_width_ : b_depth_stride_,
              .c = nullptr,
              .last_lanes = 0,
              .b_is_padded = is_prepacked_,
              .a_has_runs = a_has_runs_,
              .adds_c = depth.begin > 0 && !scatters_,
              .c_is_far = c_rows_.size() * columns_.count >= kFewestFarResults,
              .scatters = scatters_,
              .finish_sums = finish_sums_};
  const int64_t block_rows = kTilesInABlock * tile_rows_;
  for (int64_t row = rows.begin; row < rows.end; row += block_rows) {
    const int64_t count = std::min(block_rows, rows.end - row);
    const int64_t* a_rows = a_rows_.get(row, count, scratch.a_rows.data());
    const int64_t* c_rows = c_rows_.get(row, count, scratch.c_rows.data());
    if (a_step_to_turn_ > 0) {
      panel.a = turn(operands.a, {row, row + count}, depth, scratch);
      panel.a_depth = scratch.a_depth.data();
      a_rows = scratch.a_rows.data();
    }
    const bool fetches_b = is_prepacked_ && row == rows.begin;
    const int64_t* upcoming =
        streams_a_ && !fetches_b && row + (2 * block_rows) <= rows.end
            ? a_rows_.get(row + block_rows, block_rows, scratch.upcoming_a_rows.data())
            : nullptr;
    PanelCover cover(*tiles_, count, panel_width_);
    if (is_last) panel.finish = operands.finish;
    panel.finish.move(columns.begin, columns.begin);
    int64_t fetched = 0;
    for (int64_t column = columns.begin; column < columns.end; column += panel_width_) {
      // The first panels share out the next block of A, and any others repeat its last rows.
      constexpr int64_t kFetchedByAPanel = kTilesInABlock * Panel::kUpcomingPerTile;
      fetched += kFetchedByAPanel;
      panel.upcoming_a_rows = upcoming == nullptr
                                  ? nullptr
                                  : upcoming + std::min(fetched, block_rows) - kFetchedByAPanel;
      const int64_t next = column + panel_width_;
      panel.upcoming_b = !fetches_b           ? nullptr
                         : next < columns.end ? b_at(next)
                         : is_last            ? place_in_b(operands.b, 0, next)
                                              : place_in_b(operands.b, depth.end, columns.begin);
      if (per_column_) panel.a = operands.a + (column * element_);
      panel.b =
          packs_b_ ? packed + ((column - columns.begin) * element_ * depth.size()) : b_at(column);
      panel.c = operands.c + (column * result_);
      if (zeros != nullptr) panel.b_zeros = zeros + column;
      if (next > columns.end) cover = PanelCover(*tiles_, count, columns.end - column);
      cover.run(panel, a_rows, c_rows);
      panel.finish.move(panel_width_, panel_width_);
    }
  }
}

}  // namespace weft::cpu
