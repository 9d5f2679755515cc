#include <weft/detail/team.h>
#include <weft/ops/create.h>

#include <algorithm>
#include <atomic>
#include <mutex>

namespace weft::detail {
namespace {

std::mutex mutex;
std::atomic<std::int64_t> current_row = OpenBatch::kNone;

/// In the order that they were opened.
std::vector<OpenBatch*>& open_batches() {
  static auto* const all = new std::vector<OpenBatch*>;
  return *all;
}

}  // namespace

OpenBatch::OpenBatch(const Team& team) : team_(team), earlier_{team.weight(), current_row} {
  const std::scoped_lock lock(mutex);
  open_batches().push_back(this);
}

// In `it = batches.begin()`, the new pass starts before the old one ends.
OpenBatch::~OpenBatch() {
  const std::scoped_lock lock(mutex);
  std::vector<OpenBatch*>& all = open_batches();
  if (const auto later = all.erase(std::ranges::find(all, this)); later != all.end()) {
    (*later)->earlier_ = earlier_;
  } else {
    make_current(earlier_);
  }
}

void OpenBatch::move_to(std::int64_t row, std::int64_t own_rows, std::int64_t all_rows) {
  const auto scaled = static_cast<double>(own_rows * team_.transport().ranks());
  make_current({full({}, scaled / static_cast<double>(all_rows), DType::f64), row});
}

void OpenBatch::make_current(const State& state) const {
  team_.weight().assign(state.weight);
  current_row = state.row;
}

std::int64_t OpenBatch::first_row() { return current_row; }

}  // namespace weft::detail
