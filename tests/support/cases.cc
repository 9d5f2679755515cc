#include "support/cases.h"

#include <weft/grad.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "cases/topics.h"

namespace weft::test {
namespace {

CaseTable make_table() {
  CaseTable table;
  add_creation(table);
  add_elementwise(table);
  add_reductions(table);
  add_shapes(table);
  add_indexing(table);
  add_products(table);
  add_convolutions(table);
  add_resampling(table);
  add_learning(table);
  add_recurrent(table);
  return table;
}

const std::deque<Row>& rows() {
  static const CaseTable table = make_table();
  return table.rows();
}

Positions floating_inputs(const Tensors& inputs) {
  Positions floating;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (is_floating(inputs[i].dtype())) floating.push_back(i);
  }
  return floating;
}

std::vector<std::string> families_where(bool (*counts)(const Row& row)) {
  std::set<std::string> families;
  for (const Row& row : rows()) {
    if (counts(row)) families.insert(row.family());
  }
  return {families.begin(), families.end()};
}

}  // namespace

std::vector<std::string> case_families() {
  return families_where([](const Row&) { return true; });
}

std::vector<std::string> differentiable_families() {
  return families_where([](const Row& row) { return row.traits().differentiable; });
}

std::vector<Case> cases_in(const std::string& family) {
  std::vector<Case> members;
  for (const Row& row : rows()) {
    if (row.family() == family) std::ranges::move(row.cases(), std::back_inserter(members));
  }
  return members;
}

std::vector<Benchmark> benchmarks() {
  std::vector<Benchmark> found;
  for (const Row& row : rows()) std::ranges::move(row.benchmarks(), std::back_inserter(found));
  return found;
}

Positions varied_inputs(const Case& line, const Tensors& inputs) {
  if (!line.traits.differentiable) return {};
  Positions varied = floating_inputs(inputs);
  std::erase_if(varied, [&](std::size_t i) { return line.inputs[i].constant; });
  return varied;
}

Tensors value_and_gradients(const Function& function, const Tensors& inputs,
                            const Positions& varied, const Tensor& cotangent) {
  Tensors arguments;
  for (const std::size_t i : varied) arguments.push_back(inputs[i]);
  const auto of_varied = [&](const Tensors& stand_ins) {
    Tensors all = inputs;
    for (std::size_t i = 0; i < varied.size(); ++i) all[varied[i]] = stand_ins[i];
    return function(all);
  };
  const auto [value, gradients_for] = vjp(of_varied, arguments);
  Tensors results = gradients_for(cotangent);
  results.insert(results.begin(), value);
  return results;
}

Tensors pull_back(const Function& function, const Tensors& inputs, const Tensor& cotangent) {
  const Tensors results = value_and_gradients(function, inputs, floating_inputs(inputs), cotangent);
  return {results.begin() + 1, results.end()};
}

}  // namespace weft::test
