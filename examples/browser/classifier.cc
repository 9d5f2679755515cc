// The trained LeNet, as functions for JavaScript.

#include <emscripten/bind.h>
#include <emscripten/val.h>

#include "../lenet.h"

using namespace weft;
using emscripten::val;

namespace {

auto load_classifier() {
  const auto net = std::make_shared<LeNet>();
  load("lenet.safetensors", *net);
  return compile([net](const Tensor& image) { return softmax((*net)(image), 1); });
}

/// Takes 28 x 28 pixels from 0 to 1, light on dark, and gives each class's probability.
val classify(const val& pixels) try {
  static const auto classifier = load_classifier();
  const Tensor image =
      tensor(emscripten::convertJSArrayToNumberVector<float>(pixels), {1, 1, 28, 28});
  return val::array(classifier(image).to_vector<float>());
} catch (const std::exception& error) {
  // JavaScript could catch the C++ exception, but not read its message.
  val::global("Error").new_(std::string(error.what())).throw_();
}

val class_names() { return val::array(fashion_names()); }

}  // namespace

EMSCRIPTEN_BINDINGS(classifier) {
  emscripten::function("classify", classify);
  emscripten::function("classNames", class_names);
}
