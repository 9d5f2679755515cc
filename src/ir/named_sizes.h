#pragma once

#include <map>
#include <span>
#include <string>

#include "ir/primitives.h"

namespace weft::ir {

/// What each named size stands for in one call of a graph: a number, or the caller's own names.
class NamedSizes {
 public:
  /// An error if the arguments do not have the inputs' types.
  NamedSizes(std::span<const Tensor> inputs, std::span<const Tensor> arguments);

  Primitive substitute(Primitive op) const;

 private:
  void learn(const Shape& declared, const Shape& given);
  Shape substitute(const Shape& shape) const;
  Function substitute(const Function& body) const;

  std::map<std::string, Dim> sizes_;
};

/// A scalar with the number of elements in `shape`.
Primitive size_as_number(const Shape& shape, DType dtype);

}  // namespace weft::ir
