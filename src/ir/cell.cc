#include "ir/cell.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "core/error.h"
#include "ir/node.h"

namespace weft::ir {
namespace {

std::mutex cells_mutex;
std::condition_variable writer_finished;

void wait_for_turn(std::unique_lock<std::mutex>& lock, std::span<const CellUse> uses) {
  const bool writer = std::ranges::any_of(uses, &CellUse::writes);
  const auto free = [&] {
    return std::ranges::none_of(uses, [&](const CellUse& use) {
      return writer ? use.cell->has_writer : use.cell->being_overwritten;
    });
  };
  if (free()) return;
  // The next writer sees these counts and leaves the old value alone, so no reader starves.
  for (const CellUse& use : uses) use.cell->waiting_readers += writer ? 0 : 1;
  writer_finished.wait(lock, free);
  for (const CellUse& use : uses) use.cell->waiting_readers -= writer ? 0 : 1;
}

bool can_overwrite(const CellUse& use) {
  constexpr long kCellAndUse = 2;
  const bool sole_holder = use.before == use.cell->buffer && has_holders(use.before, kCellAndUse);
  return sole_holder && use.cell->waiting_readers == 0 && use.cell->type == *use.type;
}

}  // namespace

const CellPtr& Cell::of(const Variable& variable) {
  if (!variable.cell_) fail("Variable", "this variable has been moved from");
  return variable.cell_;
}

std::vector<Tensor> snapshot(std::span<const CellPtr> cells) {
  std::vector<CellUse> uses;
  for (const CellPtr& cell : cells) uses.push_back({.cell = cell.get()});
  std::unique_lock lock(cells_mutex);
  wait_for_turn(lock, uses);
  std::vector<Tensor> values;
  for (const CellPtr& cell : cells) values.push_back(data_tensor(cell->type, cell->buffer));
  return values;
}

CellLock::CellLock(std::span<CellUse> uses, Reads reads) : uses_(uses) {
  std::unique_lock lock(cells_mutex);
  wait_for_turn(lock, uses);
  held_ = reads == Reads::given ||
          std::ranges::all_of(uses, [](const CellUse& use) { return use.cell->type == *use.type; });
  if (!held_) return;
  for (CellUse& use : uses) {
    if (reads == Reads::current) use.before = use.cell->buffer;
    if (!use.writes) continue;
    use.cell->has_writer = true;
    use.cell->being_overwritten = can_overwrite(use);
  }
}

void CellLock::prepare_writes() {
  for (CellUse& use : uses_) {
    if (!use.writes) continue;
    if (!use.cell->being_overwritten && !use.fresh)
      use.fresh = allocate_buffer(bytes_in(*use.type));
    use.after = (use.fresh ? use.fresh : use.before).get();
  }
}

CellLock::~CellLock() {
  if (!held_) return;
  const std::scoped_lock lock(cells_mutex);
  for (CellUse& use : uses_) {
    if (committed_ && use.fresh) {
      use.cell->buffer = use.fresh;
      use.cell->type = *use.type;
    }
    if (use.writes) use.cell->has_writer = use.cell->being_overwritten = false;
    use.before = use.fresh = nullptr;
  }
  writer_finished.notify_all();
}

}  // namespace weft::ir
