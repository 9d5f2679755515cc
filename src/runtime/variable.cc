#include <weft/module.h>
#include <weft/variable.h>

#include "ir/scope.h"
#include "runtime/evaluate.h"

namespace weft {

using ir::Cell;
using ir::Scope;

namespace {

std::vector<Tensor> run_as_one_plan(detail::FunctionRef<std::vector<Tensor>()> body) {
  Scope scope(Scope::Kind::transaction);
  std::vector<Tensor> results = body();
  if (!Scope::differentiating())
    return runtime::evaluate(std::move(results), std::move(scope.entries));
  // A gradient may yet pass through the results, so they keep their history.
  runtime::evaluate(results, std::move(scope.entries));
  return results;
}

}  // namespace

Variable::Variable(const Tensor& value, const VariableOptions& options)
    : cell_(std::make_shared<Cell>()) {
  eval(value);
  cell_->type = value.type();
  cell_->buffer = ir::buffer_of(value);
  cell_->frozen = options.frozen;
}

Tensor Variable::value() const { return Scope::read(Cell::of(*this)); }

void Variable::assign(Tensor value) {
  if (Scope::defers_writes()) return Scope::write(Cell::of(*this), value);
  transaction([&] {
    Scope::write(Cell::of(*this), std::exchange(value, {}));
    return std::vector<Tensor>();
  });
}

bool Variable::frozen() const { return Scope::is_frozen(Cell::of(*this)); }

void Variable::set_frozen(bool frozen) { Cell::of(*this)->frozen = frozen; }

// The two share a buffer until either is written.
Variable Variable::clone() const { return Variable(value(), {.frozen = frozen()}); }

std::vector<Tensor> snapshot(const std::vector<NamedVariable>& variables) {
  std::vector<ir::CellPtr> cells;
  for (const NamedVariable& named : variables) cells.push_back(Cell::of(named.variable));
  return Scope::read_all(cells);
}

std::vector<Tensor> transaction(detail::FunctionRef<std::vector<Tensor>()> body) {
  return Scope::undo_writes_on_failure(
      [&] { return Scope::defers_writes() ? body() : run_as_one_plan(body); });
}

}  // namespace weft
