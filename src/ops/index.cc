#include <weft/ops/index.h>

#include "core/axes.h"
#include "ops/support.h"

namespace weft {

Tensor take(const Tensor& x, const Tensor& indices, Axis axis) {
  return ir::emit(ir::Gather{resolve_axis("take", axis, x.shape())},
                  {x, ops::to_indices("take", indices)});
}

}  // namespace weft
