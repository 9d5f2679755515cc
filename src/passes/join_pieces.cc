#include <algorithm>
#include <map>

#include "ops/support.h"
#include "passes/pipeline.h"

namespace weft::passes {
namespace {

using namespace ir;

/// This bounds the search from each addition.
constexpr int kMostPieces = 16;

/// The pieces of a sum, by where they start.
class Pieces {
 public:
  /// False unless each term is a piece with zeros before and after it, along one axis.
  bool add_terms(const Tensor& x, int depth = 0) {
    if (made_by<Binary>(x, Binary::add))
      return depth < kMostPieces && add_terms(operand(x, 1), depth + 1) &&
             add_terms(operand(x, 0), depth + 1);
    const auto* pad = made_by<Pad>(x);
    if (pad == nullptr || x.shape().is_named() || pad->step != Extents(x.rank(), 1)) return false;
    const auto* filler = made_by<Constant>(operand(x, 1));
    if (filler == nullptr || !filler->literal || filler->bits != 0) return false;
    const Tensor& piece = operand(x, 0);
    if (pieces_.empty()) axis_ = first_difference(piece.shape(), x.shape());
    return axis_ < x.rank() && with_size(piece.shape(), axis_, x.shape()[axis_]) == x.shape() &&
           pieces_.emplace(pad->start[axis_], piece).second;
  }

  /// Nothing if they overlap or leave a gap.
  std::vector<Tensor> joined(const Shape& whole) const {
    std::vector<Tensor> in_order;
    std::int64_t end = 0;
    for (const auto& [start, piece] : pieces_) {
      if (start != end) return {};
      end += in_order.emplace_back(piece).size(axis_);
    }
    return whole[axis_] == end ? std::vector{concat(in_order, axis_)} : std::vector<Tensor>();
  }

 private:
  static int first_difference(const Shape& a, const Shape& b) {
    return static_cast<int>(std::ranges::mismatch(a, b).in1 - a.begin());
  }

  int axis_ = 0;
  std::map<std::int64_t, Tensor> pieces_;
};

}  // namespace

Function join_pieces(const Function& function) {
  return rewrite(function, [](const Node& node, ops::Inputs in) -> std::vector<Tensor> {
    const auto* binary = std::get_if<Binary>(&node.op);
    Pieces pieces;
    if (binary == nullptr || binary->kind != Binary::add || !pieces.add_terms(in[1]) ||
        !pieces.add_terms(in[0]))
      return {};
    return pieces.joined(node.types[0].shape);
  });
}

}  // namespace weft::passes
