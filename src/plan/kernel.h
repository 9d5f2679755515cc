#pragma once

// What a back end is asked to run: a few kinds of kernel, over plain integer strides.

#include <array>
#include <cstdint>
#include <variant>
#include <vector>

#include "core/layout.h"
#include "ir/phase.h"
#include "ir/primitives.h"

namespace weft::plan {

/// How a view is shared out among the slices of a region.
enum class Cut : std::uint8_t {
  none,
  /// Each slice has some rows of the leading axis.
  rows,
  /// Each slice writes a whole result of its own, after that of the slice before.
  partial,
};

/// A tensor within one of a plan's storages.
struct View {
  int storage;
  DType dtype;
  Layout layout;
  Cut cut = Cut::none;

  const Extents& shape() const { return layout.shape; }
  std::int64_t bytes() const { return layout.distinct_elements() * size_of(dtype); }
  bool same_as(const View& other) const {
    return storage == other.storage && layout.same_walk(other.layout);
  }
};

/// An element of one of the kernel's inputs.
struct Load {
  int input;
  const char* name() const { return "load"; }
};

struct Literal {
  ElementBits bits;
  const char* name() const { return "literal"; }
};

/// An element of the kernel's own matrix product or convolution.
struct Product {
  const char* name() const { return "product"; }
};

struct Instruction {
  std::variant<Load, Literal, Product, ir::Unary, ir::Binary, ir::Select, ir::Cast> op;
  DType dtype;
  /// Earlier instructions.
  std::vector<int> arguments = {};
};

/// An elementwise computation.
struct Program {
  std::vector<Instruction> code;
  /// The instruction that gives each output.
  std::vector<int> results;
};

/// The most instructions and outputs that a program has, together.
inline constexpr int kMaxProgramSize = 64;
inline constexpr int kMaxOperands = kMaxProgramSize + 2;

struct Map {
  const char* name() const { return "map"; }
};

/// A stage of Winograd's F(4 x 4, 3 x 3), which turns a convolution into 36 matrix products.
struct Winograd {
  /// The side of a tile of results, and of the pixels that it is made from.
  static constexpr std::int64_t kTile = 4, kPatch = 6;
  /// Its polynomials are evaluated at 0, infinity, and plus and minus these, which round far less
  /// than 1 and 2.
  static constexpr double kNear = 0.625, kFar = 1.5;

  enum Stage : std::uint8_t {
    weights,  ///< w to [6, 6, filters, channels]
    patches,  ///< x to [6, 6, images, tiles down, tiles across, channels]
    /// The convolution's own inputs, and last the products, which are laid out like the patches, to
    /// its output. It passes them through its program. One that is not finite is computed again
    /// from x and w, since the transforms spread NaN over a whole tile.
    results,
  } stage;
  std::array<std::int64_t, 2> padding = {};
  const char* name() const {
    return std::array{"winograd_weights", "winograd_patches", "winograd_results"}.at(stage);
  }
};

/// A form for a product's weights that strides cannot say: [panels, taps, depth, panel].
struct Packing {
  /// The columns, or filters, in a panel. 0 leaves the weights as they are.
  std::int64_t panel = 0;
  /// If not 0, the taps are the (tile + 2)^2 of Winograd's F(tile x tile, 3 x 3).
  std::int64_t tile = 0;
  /// In place of panels: a convolution whose vectors run along the rows of its images.
  bool is_planar = false;
  /// If not 0, a weight gradient has a first axis of this many partial sums.
  std::int64_t parts = 0;

  auto fields() const { return std::tie(panel, tile, is_planar, parts); }
};

/// From [depth, taps..., columns] to the kernel's packing. Zeros fill the last panel.
struct Pack {
  const char* name() const { return "pack"; }
};

/// Half of a collective. The start takes (x, token) to (an i64 ticket, the next token), and the
/// finish takes that ticket to the result.
struct Exchange {
  enum Half : bool { start, finish } half;
  ir::Collective collective;
  const char* name() const { return half == start ? collective.name() : "await"; }
};

struct Plan;

/// Like ir::Loop, over row-major operands. The body's plan may write each carry over its last
/// value.
struct Loop {
  std::shared_ptr<const Plan> body;
  int carries, sequences;
  std::int64_t steps;
  bool reverse;
  const char* name() const { return "loop"; }
};

using KernelOp = std::variant<Map, ir::Reduce, ir::Cumulate, ir::Sort, ir::Matmul, ir::Conv,
                              ir::MaxPool, ir::Unpool, ir::Gather, ir::Scatter, ir::Check, ir::Iota,
                              ir::Fused, ir::Callback, Exchange, Winograd, Pack, Loop>;

/// Shapes come from the views, never from `op`, and no output but a Loop's or an Exchange's is
/// empty.
///
/// A Map runs its program over views of one shape. An output may be the memory of an input that is
/// walked alike, so an element must be read from all inputs before it is written to any output.
/// A Reduce reduces its program's result. A Matmul or Conv multiplies its first two inputs and
/// passes the product through its program, whose other inputs have the output's shape.
/// With a packing, the second input keeps only its shape. For Winograd, the third is the plain
/// weights. Blocks of codes pass for u8 [depth, columns] likewise. A Scatter takes (values,
/// indices), and changes an output that an earlier kernel has filled.
struct Kernel {
  KernelOp op;
  std::vector<View> inputs;
  std::vector<View> outputs;
  Program program = {};
  Packing packing = {};
  ir::Phase phase = ir::kPlainPhase;
  /// Its place in the program, which the schedule may depart from.
  int position = 0;

  bool is_map() const { return ir::is<Map>(op); }
  bool is_copy() const { return is_map() && program.code.size() == 1 && inputs.size() == 1; }
  bool is_product() const { return ir::is<ir::Matmul, ir::Conv>(op); }
  ir::Narrowing narrowing() const { return ir::narrowing_of(op); }
  /// Whether it runs the user's code or talks to other ranks, and so must run just once.
  bool has_effects() const;
  /// Whether it has effects, or checks indices or labels.
  bool can_fail() const;
  /// A rough time, in units of one multiply-add of a matrix product: about 0.01 ns.
  double cost() const;

  /// The instruction that loads the view, which is added, with the input, if there is none yet.
  int load(const View& view);

  /// Calls `visit` on the inputs and then the outputs.
  void for_each_view(const auto& visit) const {
    for (const View& view : inputs) visit(view);
    for (const View& view : outputs) visit(view);
  }
  void for_each_view(const auto& visit) {
    for (View& view : inputs) visit(view);
    for (View& view : outputs) visit(view);
  }
};

/// Whether it is a convolution that Winograd's transforms could compute.
bool suits_winograd(const Kernel& kernel);

/// How far a loop's operand, counting inputs and then outputs, moves with each step.
std::int64_t bytes_in_row(const Kernel& loop, std::size_t operand);

/// The program that passes input 0 through.
Program load_only(DType dtype);
Kernel copy_kernel(const View& from, const View& to);

/// Work below this cost is done sooner than another thread could be told about it.
inline constexpr double kWorthAThread = 250'000;

}  // namespace weft::plan
