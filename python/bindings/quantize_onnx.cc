#include <nanobind/stl/map.h>

#include "keywords.h"
#include "topics.h"

namespace weft::python {
namespace {

/// Each set is converted only while it is read, so that they need not fit in memory together.
QuantizeOnnxReport quantize_file(const Path& path, const Path& output_path,
                                 const nb::sequence& calibration,
                                 const QuantizeOnnxOptions& options) {
  const auto read_set = [&](std::size_t number) {
    const WithGil held;
    const nb::object given = calibration[nb::int_(number)];
    TensorMap inputs;
    if (nb::try_cast(given, inputs)) return inputs;
    throw nb::type_error("a calibration set is a dict of arrays, by the names of the inputs");
  };
  const std::size_t count = nb::len(calibration);
  return without_gil([&] { return quantize_onnx(path, output_path, count, read_set, options); });
}

void bind_report(nb::module_& m) {
  nb::class_<QuantizedOutput>(m, "QuantizedOutput")
      .def_ro("name", &QuantizedOutput::name)
      .def_ro("largest_error", &QuantizedOutput::largest_error)
      .def_ro("relative_error", &QuantizedOutput::relative_error)
      .def_ro("argmax_agreement", &QuantizedOutput::argmax_agreement);
  nb::class_<QuantizedNode>(m, "QuantizedNode")
      .def_ro("name", &QuantizedNode::name)
      .def_ro("input_error", &QuantizedNode::input_error);
  using Report = QuantizeOnnxReport;
  nb::class_<Report>(m, "QuantizeOnnxReport")
      .def_ro("outputs", &Report::outputs)
      .def_ro("quantized", &Report::quantized)
      .def_ro("left_out", &Report::left_out)
      .def_ro("opset_note", &Report::opset_note)
      .def_ro("bytes_before", &Report::bytes_before)
      .def_ro("bytes_after", &Report::bytes_after);
}

}  // namespace

void bind_quantize_onnx(nb::module_& module) {
  bind_report(module);
  define(module, "quantize_onnx", quantize_file,
         std::tuple("path"_a, "output_path"_a, "calibration"_a),
         Keyword{"exclude", &QuantizeOnnxOptions::exclude},
         Keyword{"min_max", &QuantizeOnnxOptions::min_max});
}

}  // namespace weft::python
