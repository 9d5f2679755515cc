#include <nanobind/stl/map.h>

#include "keywords.h"
#include "topics.h"
#include "trees.h"

namespace weft::python {
namespace {

void bind_tensor_files(nb::module_& m) {
  define(
      m, "save_tensors",
      +[](const Path& path, const TensorMap& tensors, const SaveOptions& options) {
        save_tensors(path, tensors, options);
      },
      std::tuple("path"_a, "tensors"_a, kReleasesGil),
      Keyword{"shard_bytes", &SaveOptions::shard_bytes});
  m.def(
      "load_tensors", [](const Path& path) { return load_tensors(path); }, "path"_a, kReleasesGil);
  for (const auto& [name, fn] :
       Table<decltype(save_png)>{{"save_tensor", save_tensor}, {"save_png", save_png}}) {
    m.def(
        name, [write = fn](const Path& path, const Tensor& x) { write(path, x); }, "path"_a, "x"_a,
        kReleasesGil);
  }
  for (const auto& [name, fn] :
       Table<decltype(load_idx)>{{"load_tensor", load_tensor}, {"load_idx", load_idx}})
    m.def(name, [read = fn](const Path& path) { return read(path); }, "path"_a, kReleasesGil);
  define(
      m, "load_image",
      +[](const Path& path, const ImageOptions& options) { return load_image(path, options); },
      std::tuple("path"_a, kReleasesGil), Keyword{"channels", &ImageOptions::channels});
}

template <auto kUse, class Module>
void use_variables(const Path& path, Module module) {
  std::vector<NamedVariable> variables = variables_of(module);
  without_gil([&] { kUse(path, std::move(variables)); });
}

}  // namespace

void bind_files(nb::module_& module) {
  bind_tensor_files(module);
  module.def("save", use_variables<detail::save_variables, nb::handle>, "path"_a, "module"_a)
      .def("load", use_variables<detail::load_variables, nb::handle>, "path"_a, "module"_a)
      .def("save_checkpoint", use_variables<detail::save_checkpoint, const nb::args&>, "path"_a,
           "parts"_a)
      .def("load_checkpoint", use_variables<detail::load_checkpoint, const nb::args&>, "path"_a,
           "parts"_a);
}

}  // namespace weft::python
