#include <weft/nn/sequential.h>

#include "core/error.h"

namespace weft::nn {

Tensor Sequential::run(Tensor x, std::optional<Mode> mode) const {
  for (std::size_t i = 0; i < size(); ++i) {
    std::optional<Tensor> next = layers_[i]->run(x, mode);
    if (!next) fail("Sequential", "layer {} needs the mode; call it with nn::train or nn::eval", i);
    x = *std::move(next);
  }
  return x;
}

std::tuple<std::vector<NamedVariable>> Sequential::weft_fields() const {
  std::vector<NamedVariable> found;
  for (std::size_t i = 0; i < size(); ++i) layers_[i]->collect(std::to_string(i), found);
  return {std::move(found)};
}

void Sequential::refuse_index(std::size_t index) const {
  if (index >= size()) fail("Sequential", "has {} layers, and so no layer {}", size(), index);
  fail("Sequential", "layer {} has another type than the one asked for", index);
}

}  // namespace weft::nn
