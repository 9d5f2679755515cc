#include "commands.h"
#include "keywords.h"
#include "topics.h"

namespace weft::python {
namespace {

/// A message may quote a path or a name that is not UTF-8.
template <class Failure>
void translate(const std::exception_ptr& thrown, void* type) try {
  std::rethrow_exception(thrown);
} catch (const Failure& failure) {
  const nb::object text = nb::bytes(failure.what()).attr("decode")("errors"_a = "backslashreplace");
  PyErr_SetObject(static_cast<PyObject*>(type), text.ptr());
}

template <class Failure>
nb::handle bind_error(nb::module_& module, const char* name, nb::handle base) {
  const nb::handle type = nb::exception<Failure>(module, name, base).release();
  nb::register_exception_translator(translate<Failure>, type.ptr());
  return type;
}

void bind_devices(nb::module_& module) {
  nb::class_<DeviceInfo>(module, "DeviceInfo")
      .def_ro("name", &DeviceInfo::name)
      .def_ro("features", &DeviceInfo::features)
      .def("__repr__", [](const DeviceInfo& self) { return self.name + ": " + self.features; });
  module.def("devices", devices, kReleasesGil)
      .def("default_device", default_device)
      .def("set_default_device", set_default_device, "name"_a, kReleasesGil)
      .def("synchronize", synchronize, kReleasesGil)
      .def("release_caches", release_caches, kReleasesGil)
      .def("num_threads", num_threads)
      .def("set_num_threads", set_num_threads, "count"_a)
      .def("current_precision", current_precision)
      .def("set_precision", set_precision, "precision"_a)
      .def("allows_tf32", allows_tf32)
      .def("set_allows_tf32", set_allows_tf32, "allowed"_a)
      .def("allows_winograd", allows_winograd)
      .def("set_allows_winograd", set_allows_winograd, "allowed"_a);
}

int run_command(const std::vector<Path>& arguments) {
  std::vector<const char*> pointers;
  for (const Path& argument : arguments) pointers.push_back(argument.text.c_str());
  return cli::run_command(static_cast<int>(pointers.size()), pointers.data());
}

void bind_all(nb::module_& core) {
  // Objects that daemon threads or the library's caches still hold at exit are no fault.
  nb::set_leak_warnings(false);
  prepare_for_forks();
  core.attr("version") = WEFT_PYTHON_VERSION;
  core.def("run_command", run_command, "arguments"_a, kReleasesGil);

  nb::module_ tensors = core.def_submodule("tensors"), nn = core.def_submodule("nn"),
              init = core.def_submodule("init"), optim = core.def_submodule("optim"),
              data = core.def_submodule("data");
  nb::detail::MembersOnly<nn::Mode>::type = nb::enum_<nn::Mode>(nn, "Mode")
                                                .value("train", nn::train)
                                                .value("eval", nn::eval)
                                                .export_values();
  const nb::handle error = bind_error<Error>(tensors, "Error", PyExc_RuntimeError);
  bind_error<OnnxUnsupported>(tensors, "OnnxUnsupported", error);
  bind_devices(tensors);
  bind_tensors(tensors);
  bind_operations(tensors);
  bind_gradients(tensors, core);
  bind_compile(core);
  bind_files(tensors);
  bind_onnx(tensors);
  bind_quantize_onnx(tensors);
  bind_layers(nn);
  bind_initializers(init);
  bind_optimizers(optim);
  bind_data(data);
}

}  // namespace
}  // namespace weft::python

NB_MODULE(_core, core) { weft::python::bind_all(core); }
