#include "ir/scope.h"

#include "core/error.h"

namespace weft::ir {
namespace {

thread_local Scope* innermost = nullptr;

}  // namespace

Scope::Scope(Kind kind) : kind_(kind), outer_(innermost), first_serial_(next_serial()) {
  innermost = this;
}

Scope::~Scope() { innermost = outer_; }

void Scope::stand_in(const CellPtr& cell, const Tensor& value) {
  positions_[cell.get()] = entries.size();
  entries.push_back({cell, value, value});
}

Scope::Entry* Scope::find(const CellPtr& cell) {
  const auto found = positions_.find(cell.get());
  return found == positions_.end() ? nullptr : &entries[found->second];
}

Scope* Scope::innermost_that_lists_writes() {
  Scope* scope = innermost;
  while (scope != nullptr && scope->kind_ == Kind::differentiation) scope = scope->outer_;
  return scope;
}

bool Scope::any_open() { return innermost != nullptr; }

bool Scope::differentiating() {
  for (const Scope* scope = innermost; scope != nullptr; scope = scope->outer_) {
    if (scope->kind_ == Kind::differentiation) return true;
  }
  return false;
}

bool Scope::defers_writes() { return innermost_that_lists_writes() != nullptr; }

bool Scope::needs_history(const Node& node) {
  for (const Scope* scope = innermost; scope != nullptr; scope = scope->outer_) {
    if (scope->kind_ == Kind::differentiation && node.serial >= scope->first_serial_) return true;
  }
  return false;
}

Tensor Scope::read(const CellPtr& cell) {
  Scope* scope = innermost;
  for (; scope != nullptr; scope = scope->outer_) {
    if (const Entry* entry = scope->find(cell)) return entry->current;
    if (scope->kind_ != Kind::differentiation) break;
  }
  Tensor value = snapshot({&cell, 1})[0];
  if (scope == nullptr) return value;
  if (scope->kind_ == Kind::tracing) value = input_like(value.type());
  scope->stand_in(cell, value);
  return value;
}

bool Scope::write(const CellPtr& cell, const Tensor& value) {
  Scope* const lister = innermost_that_lists_writes();
  const TensorType type = read(cell).type();  // This also gives the lister an entry.
  const bool keeps_shape = lister != nullptr && lister->kind_ == Kind::tracing;
  if (value.dtype() != type.dtype || (keeps_shape && value.shape() != type.shape)) {
    fail("assign", "the variable is {}, but the value is {}", type, value.type());
  }
  for (Scope* scope = innermost; scope != nullptr; scope = scope->outer_) {
    if (Entry* entry = scope->find(cell)) {
      entry->current = value;
      entry->written = true;
    }
    if (scope == lister) break;
  }
  return lister != nullptr;
}

bool Scope::is_frozen(const CellPtr& cell) {
  const bool frozen = cell->frozen;
  if (Scope* scope = innermost_that_lists_writes()) scope->frozen_guards.push_back({cell, frozen});
  return frozen;
}

void Scope::require(RangeGuard guard) {
  if (Scope* scope = innermost_that_lists_writes()) scope->range_guards.push_back(std::move(guard));
}

}  // namespace weft::ir
