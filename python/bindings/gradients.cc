// The type-erased forms of the transforms, which weft/_transforms.py puts together.

#include "keywords.h"
#include "topics.h"
#include "trees.h"

namespace weft::python {
namespace {

using Tensors = std::vector<Tensor>;
using Stream = std::span<const Tensor>;

/// One run of a function, with a mould in the form that a derivative for its argument has.
struct Recording {
  nb::object result, mould;
  detail::Tape tape;

  nb::object derivative(const Tensors& tensors) const { return with_tensors(mould, tensors); }
};

Recording record_variables(const nb::callable& fn, nb::handle module) {
  Gradients mould = detail::trainable(variables_of(module));
  nb::object result;
  detail::Tape tape({}, mould, [&](Stream) { return split_tree(result = fn(module)).tensors; });
  return {result, nb::cast(std::move(mould)), std::move(tape)};
}

Recording record_tensors(const nb::callable& fn, nb::handle tree) {
  const Split x = split_tree(tree);
  if (x.tensors.empty())
    throw nb::type_error("the first argument has no tensor or variable to differentiate for");
  nb::object result;
  detail::Tape tape(x.tensors, [&](Stream stand_ins) {
    return split_tree(result = fn(with_tensors(x.mould, stand_ins))).tensors;
  });
  return {result, x.mould, std::move(tape)};
}

Recording record(const nb::callable& fn, nb::handle x) {
  bool has_module = false;
  const auto look = [&](nb::handle leaf) {
    has_module = has_module || is_module(leaf);
    return nb::none();
  };
  map_leaves(x, look, [](nb::handle) {});
  return has_module ? record_variables(fn, x) : record_tensors(fn, x);
}

nb::object jacobian(const Recording& self, bool forward) {
  nb::list rows;
  for (const Tensors& blocks :
       self.tape.jacobian(forward ? detail::Direction::forward : detail::Direction::reverse))
    rows.append(self.derivative(blocks));
  return nb::isinstance<Tensor>(self.result) ? nb::object(rows[0]) : rows;
}

void bind_recording(nb::module_& internals) {
  nb::class_<Recording>(internals, "Recording")
      .def_ro("result", &Recording::result)
      .def("gradient", [](const Recording& self) { return self.derivative(self.tape.gradient()); })
      .def("pull_back",
           [](const Recording& self, nb::handle cotangent) {
             return self.derivative(self.tape.pull_back(split_tree(cotangent).tensors));
           })
      .def("push_forward",
           [](const Recording& self, nb::handle tangent) {
             return with_tensors(self.result, self.tape.push_forward(split_tree(tangent).tensors));
           })
      .def("jacobian", jacobian, "forward"_a);
  internals.def("record", record);
}

Tensor with_backward(const Tensor& result, const Tensors& inputs, const nb::callable& rule) {
  return detail::with_backward(
      result, inputs, [kept = Kept(rule)](Stream x, const Tensor& y, const Tensor& gradient) {
        const WithGil held;
        Tensors arguments(x.begin(), x.end());
        arguments.insert(arguments.end(), {y, gradient});
        return split_tree((*kept)(*nb::cast(std::move(arguments)))).tensors;
      });
}

nb::tuple scan_trees(const nb::callable& body, nb::handle carry, nb::handle inputs, bool reverse,
                     std::optional<std::int64_t> length) {
  const Split first = split_tree(carry), all_rows = split_tree(inputs);
  Split output;
  const auto flat_body = [&](Stream carries, Stream rows) {
    const nb::object pair =
        body(with_tensors(first.mould, carries), with_tensors(all_rows.mould, rows));
    if (!nb::isinstance<nb::tuple>(pair) || nb::len(pair) != 2)
      throw nb::type_error("scan: the body must return the pair of the next carry and an output");
    output = split_tree(pair[1]);
    return detail::Scanned{split_tree(pair[0]).tensors, output.tensors};
  };
  const auto [carries, outputs] =
      detail::scan(flat_body, first.tensors, all_rows.tensors, {reverse, length});
  return nb::make_tuple(with_tensors(first.mould, carries), with_tensors(output.mould, outputs));
}

template <class Key>
void bind_lookup(nb::class_<Gradients>& gradients) {
  gradients.def("__getitem__", [](const Gradients& self, const Key& key) { return self[key]; })
      .def("__setitem__", [](Gradients& self, const Key& key, const Tensor& gradient) {
        const_cast<Tensor&>(self[key]) = gradient;
      });
}

void bind_gradients_class(nb::module_& module) {
  nb::class_<Gradients> gradients(module, "Gradients",
                                  "A module's gradients, by name or variable.");
  bind_lookup<std::string>(gradients);
  bind_lookup<Variable>(gradients);
  gradients.def("__len__", [](const Gradients& self) { return self.entries.size(); })
      .def("__iter__",
           [](const Gradients& self) {
             nb::list names;
             for (const Gradients::Entry& entry : self) names.append(entry.name);
             return nb::typed<nb::iterator, std::string>(nb::iter(names));
           })
      .def("items", [](const Gradients& self) {
        std::vector<std::pair<std::string, Tensor>> items;
        for (const Gradients::Entry& entry : self) items.emplace_back(entry.name, entry.gradient);
        return items;
      });
}

}  // namespace

void bind_gradients(nb::module_& module, nb::module_& internals) {
  bind_gradients_class(module);
  bind_recording(internals);
  internals.def("with_backward", with_backward);
  module.def("scan", scan_trees, "body"_a, "carry"_a.none(), "inputs"_a = nb::none(), nb::kw_only(),
             "reverse"_a = false, "length"_a = nb::none(),
             nb::sig("def scan(body: collections.abc.Callable[[typing.Any, typing.Any], object], "
                     "carry: object, inputs: object = None, *, reverse: bool = False, "
                     "length: int | None = None) -> tuple[typing.Any, typing.Any]"));
}

}  // namespace weft::python
