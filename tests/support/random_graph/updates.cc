#include <weft/ops.h>
#include <weft/update.h>

#include "support/random_graph/makers.h"

namespace weft::test::graphs {
namespace {

using X = const Tensor&;
using Apply = RandomGraph::Update::Apply;

/// A write that needs the variable, its gradient and the first leaf, which is exact.
UpdateMaker writing(const char* name, int least_rank,
                    void (*write)(Variable&, X gradient, X first_leaf)) {
  return {name, least_rank, [=](Builder&, std::size_t target, const Sizes&) -> Apply {
            return [=](Variable& v, In leaves, In gradients) {
              write(v, gradients[target], leaves[0]);
            };
          }};
}

Apply swap_with_new_variable(Builder& builder, std::size_t target, const Sizes&) {
  const std::size_t other = builder.variable_copying(target);
  return [=](Variable& v, In leaves, In) { v.assign(leaves[other]); };
}

/// Assigns a value made from the variable and from `fresh`, a run of entries along one axis.
UpdateMaker splicing(const char* name,
                     Tensor (*splice)(X old, X fresh, std::int64_t axis, X first_leaf)) {
  return {name, 1, [=](Builder& builder, std::size_t target, const Sizes& sizes) -> Apply {
            const std::int64_t axis = builder.dice.between(0, std::ssize(sizes) - 1);
            const std::int64_t length = builder.dice.between(1, sizes[axis]);
            const bool overlaps = builder.dice.one_in(2);
            return [=](Variable& v, In leaves, In gradients) {
              const Tensor fresh =
                  narrow(overlaps ? v.value() : gradients[target], axis, 0, length);
              v.assign(splice(v, fresh, axis, leaves[0]));
            };
          }};
}

}  // namespace

const std::vector<UpdateMaker>& update_makers() {
  using V = Variable&;
  using I = std::int64_t;
  static const std::vector<UpdateMaker> makers{
      {"swap with a new variable", 0, swap_with_new_variable},
      writing("assign its flip", 1, [](V v, X, X) { v.assign(flip(v)); }),
      writing("assign itself plus its transpose", 2,
              [](V v, X, X) { v.assign(v + reshape(transpose(v), v.shape())); }),
      writing("assign itself minus its first element", 0,
              [](V v, X, X) { v.assign(v - flatten(v)[0]); }),
      writing("assign itself minus its gradient", 0, [](V v, X g, X) { v.assign(v - g); }),
      writing("add_update by its gradient", 0,
              [](V v, X g, X) { add_update(v, g, {.alpha = 2, .beta = -1, .bias = 1}); }),
      writing("add_update by its last row", 1, [](V v, X, X) { add_update(v, v[-1]); }),
      writing("add_update with run-time settings", 0,
              [](V v, X g, X first) {
                add_update(v, g,
                           {.alpha = offset_from(first, 3), .enabled = flatten(first)[-1] >= 0});
              }),
      splicing("assign a slice_update",
               [](X old, X fresh, I axis, X first) {
                 const I places = old.size(axis) - fresh.size(axis) + 1;
                 return slice_update(old, fresh, axis, offset_from(first, places));
               }),
      splicing("assign a concat that shifts down",
               [](X old, X fresh, I axis, X) {
                 return concat({slice(old, axis, fresh.size(axis)), fresh}, axis);
               }),
      splicing("assign a concat that shifts up",
               [](X old, X fresh, I axis, X) {
                 return concat({fresh, slice(old, axis, 0, -fresh.size(axis))}, axis);
               }),
  };
  return makers;
}

}  // namespace weft::test::graphs
