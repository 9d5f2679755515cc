#include <cstdlib>

#include "xor.h"

namespace {

/// It takes every thread, and leaves 64 MB in weft's pool.
bool multiplies() {
  const weft::Tensor column = weft::ones({4096, 8}),
                     product = matmul(column, transpose(column, 0, 1));
  return product.span<float>().back() == 8;
}

/// Static objects may use weft while the plug-in is being unloaded.
const struct ComputesAsItDies {
  ~ComputesAsItDies() {
    if (!multiplies()) std::abort();
  }
} computes_as_it_dies;

}  // namespace

/// Returns the number that was set before.
extern "C" int plugin_set_threads(int count) {
  const int before = weft::num_threads();
  weft::set_num_threads(count);
  return before;
}

extern "C" int plugin_work(const char* path) { return learns_xor(path) && multiplies(); }

/// The first call makes the runner.
extern "C" float plugin_play(float sample) {
  const weft::MemoryView view(&sample, {1});
  static weft::Runner runner(
      weft::trace([](const weft::Tensor& x) { return x * x; }, {{weft::DType::f32, {1}}}), {view},
      {view});
  runner.run({view}, {view});
  return sample;
}
