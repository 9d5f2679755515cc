// Compiled once for each mistake, with its macro defined, and once with none.

#include <weft/compile.h>
#include <weft/nn.h>
#include <weft/ops.h>

#include <tuple>

namespace weft::test {

Tensor use(const Tensor& x, [[maybe_unused]] const nn::Linear& layer) {
#if defined(FLOAT_PARAMETER)
  return compile([](const Tensor& a, float scale) { return a * scale; })(x, 0.5F);
#elif defined(MODULE_AS_ARGUMENT)
  return compile([](const nn::Linear& module, const Tensor& a) { return module(a); })(layer, x);
#elif defined(NUMBER_INSIDE_TUPLE)
  return compile([](const auto& pair) { return std::get<0>(pair); })(std::tuple(x, 0.5F));
#elif defined(MODULE_WITHOUT_FIELDS)
  struct Net {
    nn::Linear layer{2, 2};
  };
  return named_variables(Net())[0].variable;
#elif defined(WRONG_ARGUMENT_COUNT)
  return compile([](const Tensor& a) { return a; }, {{DType::f32, {2}}})(x, x);
#else
  return compile([&](const Tensor& a, const Tensor& scale) { return layer(a) * scale; })(x, 0.5F);
#endif
}

}  // namespace weft::test
