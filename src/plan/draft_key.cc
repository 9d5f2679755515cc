#include "ir/key.h"

#include "core/util.h"
#include "plan/planner.h"

namespace weft::plan {
namespace {

void add_op(ir::Key& key, const auto& variant) {
  const Overloaded add_fields{
      [](const OneOf<Map, Pack, Product> auto&) {},
      [&](const Exchange& op) { key.add(op.collective); },
      [&](const Winograd& op) {
        key.add(std::array<std::int64_t, 3>{op.stage, op.padding[0], op.padding[1]});
      },
      // Whoever keeps the key keeps the draft, so no other body can come to have this address.
      [&](const Loop& op) { key.add(op.body.get()); },
      [&](const auto& op) { key.add(op); },
  };
  key.add(variant.index());
  std::visit(add_fields, variant);
}

}  // namespace

std::string key_of(const Draft& draft) {
  ir::Key key;
  for (const Storage& storage : draft.storages)
    key.add(storage.is_external() ? storage.position : -1);
  for (const Kernel& kernel : draft.kernels) {
    add_op(key, kernel.op);
    key.add(kernel.packing);
    key.add(std::array{kernel.inputs.size(), kernel.outputs.size(), kernel.program.code.size()});
    kernel.for_each_view([&](const View& view) {
      key.add(view.storage);
      key.add(view.dtype);
      key.add(view.layout.offset);
      key.add(std::array{view.layout.shape, view.layout.strides});
    });
    for (const Instruction& instruction : kernel.program.code) {
      add_op(key, instruction.op);
      key.add(instruction.dtype);
      key.add(instruction.arguments);
    }
    key.add(kernel.program.results);
  }
  return key.bytes();
}

}  // namespace weft::plan
