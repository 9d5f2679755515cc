#include "onnx/op.h"

#include <weft/onnx.h>

#include <algorithm>
#include <unordered_map>

#include "ir/node.h"
#include "onnx/operators/families.h"
#include "runtime/devices.h"

namespace weft::onnx {
namespace {

/// Sizes are too small to be worth a GPU's compiling, and waiting for it.
const Tensor& computed_on_host(const Tensor& x) {
  const runtime::PreferHost on_host;
  eval(x);
  return x;  // NOLINT(bugprone-return-const-ref-from-parameter): for use within one expression.
}

ElementBits bits_in(const Tensor& x) {
  ElementBits bits = 0;
  std::memcpy(&bits, computed_on_host(x).bytes().data(), size_of(x.dtype()));
  return bits;
}

}  // namespace

const Value& Op::value(int input) const {
  return table_[input < input_count() ? node_.inputs[input] : kAbsent];
}

const Tensor& Op::operator[](int input) const {
  const std::optional<Tensor>& x = value(input).tensor;
  if (!x) fail("its input {} is missing, or is no tensor", input);
  return *x;
}

Tensors Op::tensors(int first) const {
  Tensors all{(*this)[first]};
  for (int i = first + 1; i < input_count(); ++i) all.push_back((*this)[i]);
  return all;
}

const Tensors& Op::sequence(int input) const {
  const std::optional<Tensors>& items = value(input).sequence;
  if (!items) fail("its input {} is no sequence", input);
  return *items;
}

const Tensor& Op::known(int input) const {
  if (!is_known((*this)[input]))
    fail(
        "a shape or branch depends on the data in its input {}, so this model cannot be part of a "
        "graph, a runner or a compiled function; call it directly",
        input);
  return computed_on_host((*this)[input]);
}

Ints Op::ints(int input) const { return known(input).to_vector<int64_t>(); }
std::vector<double> Op::reals(int input) const { return known(input).to_vector<double>(); }
int64_t Op::integer(int input) const { return known(input).item<int64_t>(); }
double Op::real(int input) const { return known(input).item<double>(); }

Scalar Op::scalar(int input) const {
  const Tensor& x = known(input);
  if (x.numel() != 1) fail("its input {} must be one number, but is {}", input, x.type());
  return decode(bits_in(x), x.dtype());
}

int64_t Op::count(const char* name, std::optional<int64_t> usual) const {
  const int64_t given = usual ? integer(name, *usual) : integer(name);
  if (given < 1 || !std::in_range<std::int32_t>(given)) fail("its {} cannot be {}", name, given);
  return given;
}

std::string_view Op::choice(const char* name,
                            std::initializer_list<std::string_view> choices) const {
  if (!has(name)) return *choices.begin();
  const auto& given = get<std::string>(name);
  if (std::ranges::count(choices, given) == 0) refuse(fmt::format("the {} \"{}\"", name, given));
  return given;
}

DType Op::dtype(const char* name, std::optional<DType> usual) const {
  if (usual && integer(name, 0) == 0) return *usual;
  const std::optional<DType> found = io::dtype_from_onnx(integer(name));
  if (!found) refuse("the dtype " + io::onnx_type_name(integer(name)));
  return *found;
}

int Op::axis(const Tensor& x, int64_t usual, int extra) const {
  return resolve_axis("axis", integer("axis", usual), x.shape(), extra);
}

std::optional<Ints> Op::setting(const char* name, int input) const {
  if (has(input)) return ints(input);
  return has(name) ? std::optional(get<Ints>(name)) : std::nullopt;
}

const Body& Op::find_body(const char* name) const {
  if (!node_.bodies.contains(name)) fail("it has no graph named {}", name);
  return node_.bodies.find(name)->second;
}

Values Op::run_body(const char* name, Values arguments) const {
  const auto& [program, captures] = find_body(name);
  if (arguments.size() + captures.size() != program->inputs.size())
    fail("its {} takes {} inputs, not {}", name, program->inputs.size() - captures.size(),
         arguments.size());
  for (const Slot slot : captures) arguments.push_back(table_[slot]);
  return program->run(arguments);
}

void Op::refuse(const std::string& what) { throw OnnxUnsupported("weft lacks " + what); }

const Operator* find_operator(const std::string& name) {
  static const auto* const table = [] {
    auto* const all = new std::unordered_map<std::string_view, Operator>;
    for (const auto family : kFamilies) {
      for (const Operator& each : family()) all->emplace(each.name, each);
    }
    return all;
  }();
  const auto found = table->find(name);
  return found == table->end() ? nullptr : &found->second;
}

std::vector<std::string> what_is_lacking(const std::string& name, const Node& node) {
  if (node.op == nullptr && name != "Constant") return {name};
  std::vector<std::string> lacking;
  const Traits traits = node.op != nullptr ? node.op->traits : Traits();
  if (node.opset < traits.since || node.opset > kNewestOpset)
    lacking.push_back(fmt::format("{} of opset {}", name, node.opset));
  for (int i = traits.most_inputs; i < std::ssize(node.inputs); ++i) {
    if (node.has_input(i)) lacking.push_back(fmt::format("{} with input {}", name, i));
  }
  if (const char* setting = traits.lacks_setting != nullptr ? traits.lacks_setting(node) : nullptr)
    lacking.push_back(fmt::format("{} with {}", name, setting));
  for (const auto& [attribute, value] : node.attributes) {
    const auto* number = std::get_if<int64_t>(&value);
    const bool is_set = number != nullptr && *number != 0;
    if (is_set && std::ranges::count(traits.lacks, attribute) > 0)
      lacking.push_back(fmt::format("{} with {}", name, attribute));
    const bool is_dtype = attribute == "to" || attribute.ends_with("dtype");
    if (is_set && is_dtype && !io::dtype_from_onnx(*number))
      lacking.push_back("the dtype " + io::onnx_type_name(*number));
    if (attribute.starts_with("value_string")) lacking.emplace_back("the dtype string");
    if (const auto* foreign = std::get_if<proto::Foreign>(&value)) lacking.push_back(foreign->what);
  }
  return lacking;
}

bool is_known(const Tensor& x) { return !ir::Node::of(x).symbolic; }

Tensor as_literal(const Tensor& x) {
  return broadcast_to(ir::emit(ir::Constant{x.dtype(), bits_in(x), /*literal=*/true}), x.shape());
}

std::optional<Scalar> literal_in(const Tensor& x) {
  const auto* constant = ir::made_by<ir::Constant>(x);
  if (constant == nullptr || !constant->literal) return std::nullopt;
  return decode(constant->bits, constant->dtype);
}

}  // namespace weft::onnx
