#include <weft/detail/transport.h>

#include "ir/scope.h"
#include "ops/support.h"

namespace weft::detail {
namespace {

/// The results pass through handles, so that no later read can run the node a second time.
std::vector<Tensor> emit_in_order(const ir::Collective& op, const Tensor& x) {
  const auto handle = [](const Tensor& y) { return ir::emit(ir::Identity{false}, {y}); };
  const std::vector<Tensor> results = ir::emit_all(op, {x, ir::Scope::read(ir::effects_cell())});
  ir::Scope::write(ir::effects_cell(), handle(results[1]));
  return {handle(results[0])};
}

}  // namespace

Shape Exchange::result_shape(const Shape& input, int ranks) const {
  if (kind != all_gather && kind != reduce_scatter) return input;
  if (input.rank() == 0) fail(user, "a tensor of shape {} has no rows", input);
  if (kind == all_gather) return with_size(input, 0, input[0] * ranks);
  const std::optional<Dim> rows = input[0].divided_by(ranks);
  if (!rows) fail(user, "the rows of {} do not divide among {} ranks", input, ranks);
  return with_size(input, 0, *rows);
}

Tensor collective(Transport& transport, const Exchange& exchange, const Tensor& x) {
  const ir::Collective op{&transport, exchange,
                          exchange.result_shape(x.shape(), transport.ranks())};
  const DType wide = is_floating(x.dtype()) ? ops::accumulation_dtype(x.dtype()) : DType::i64;
  const Tensor sent = exchange.reduces() ? cast(x, wide) : x;
  return cast(transaction([&] { return emit_in_order(op, sent); })[0], x.dtype());
}

}  // namespace weft::detail
