#include "ir/named_sizes.h"

#include <algorithm>

#include "core/error.h"
#include "ir/function.h"

namespace weft::ir {

NamedSizes::NamedSizes(std::span<const Tensor> inputs, std::span<const Tensor> arguments) {
  for (std::size_t i = 0; i < inputs.size(); ++i) learn(inputs[i].shape(), arguments[i].shape());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const TensorType expected{inputs[i].dtype(), substitute(inputs[i].shape())};
    if (arguments[i].type() == expected) continue;
    fail("Graph", "input {} is {}, which does not fit {}{}", i, arguments[i].type(),
         inputs[i].type(), expected == inputs[i].type() ? "" : fmt::format(", here {}", expected));
  }
}

void NamedSizes::learn(const Shape& declared, const Shape& given) {
  for (int axis = 0; axis < std::min(declared.rank(), given.rank()); ++axis) {
    const std::vector<std::string> names = declared[axis].names();
    if (names.size() != 1) continue;
    if (const auto size = given[axis].divided_by(declared[axis].factor())) {
      sizes_.emplace(names[0], *size);
    }
  }
}

Shape NamedSizes::substitute(const Shape& shape) const {
  std::vector<Dim> dims;
  for (const Dim& dim : shape) {
    Dim size = dim.factor();
    for (const std::string& name : dim.names()) {
      const auto known = sizes_.find(name);
      size = size * (known == sizes_.end() ? Dim(name.c_str()) : known->second);
    }
    dims.push_back(size);
  }
  return dims;
}

Function NamedSizes::substitute(const Function& body) const {
  Function function;
  for (const Tensor& input : body.inputs)
    function.inputs.push_back(emit(substitute(Node::of(input).op)));
  function.outputs = call(body, function.inputs, *this);
  return function;
}

Primitive NamedSizes::substitute(Primitive op) const {
  if (sizes_.empty()) return op;
  if (auto* loop = std::get_if<Loop>(&op))
    loop->body = std::make_shared<Function>(substitute(*loop->body));
  std::visit(
      [&](auto& alternative) {
        if constexpr (requires { alternative.shape; }) {
          alternative.shape = substitute(alternative.shape);
        }
      },
      op);
  const auto* size = std::get_if<Size>(&op);
  return size != nullptr ? size_as_number(size->shape, size->dtype) : op;
}

Primitive size_as_number(const Shape& shape, DType dtype) {
  if (shape.is_named()) return Size{dtype, shape};
  return Constant{dtype, encode(shape.numel().value(), dtype), true};
}

}  // namespace weft::ir
