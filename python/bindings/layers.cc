#include <nanobind/stl/tuple.h>

#include <algorithm>

#include "keywords.h"
#include "topics.h"
#include "trees.h"

namespace weft::python {
namespace {

using std::int64_t;
using std::tuple;
using X = const Tensor&;

template <class Layer, class... Args>
void construct(Layer* self, Args... arguments) {
  const WithoutGil released;
  new (self) Layer(arguments...);
}

Variable handle_to(const Variable& variable) { return variable.share(); }

std::optional<Variable> handle_to(const std::optional<Variable>& variable) {
  return variable ? std::optional(variable->share()) : std::nullopt;
}

bool has_variable(const Variable& /*variable*/) { return true; }
bool has_variable(const std::optional<Variable>& variable) { return variable.has_value(); }

/// A second handle to what is being assigned to a layer's variable.
Variable to_tie(const std::string& name, nb::handle given) {
  if (nb::isinstance<Variable>(given)) return nb::cast<const Variable&>(given).share();
  throw nb::type_error((name + " is a variable, not " + type_name_of(given) + "; use " + name +
                        ".assign(value) to change its value")
                           .c_str());
}

/// Assigning over a handle tells compiled functions that its variable was replaced.
void note_replaced(std::vector<NamedVariable> variables) {
  for (NamedVariable& named : variables) named.variable = Variable(zeros({}));
}

/// Assigning a variable to one ties the two.
template <std::size_t kIndex, class Layer>
void bind_field(nb::class_<Layer>& layer) {
  const std::string name = detail::child_path("", Layer::weft_field_names(), kIndex);
  const auto field = [](Layer& self) -> auto& { return std::get<kIndex>(self.weft_fields()); };
  if constexpr (requires(Layer& self) { handle_to(field(self)); }) {
    const std::string signature =
        "def " + name + "(self, variable: weft._core.tensors.Variable, /) -> None";
    layer.def_prop_rw(
        name.c_str(), [=](Layer& self) { return handle_to(field(self)); },
        [=](Layer& self, nb::handle given) {
          Variable tied = to_tie(name, given);
          // A trace has not read a bias that was missing, but it has read the weight.
          if (!has_variable(field(self))) note_replaced(named_variables(self));
          field(self) = std::move(tied);
        },
        nb::for_setter(nb::sig(signature.c_str())));
  } else {
    layer.def_prop_ro(name.c_str(), field);
  }
}

/// The layer's variable of this name, or null.
Variable* variable_named(nn::Recurrent& layer, const std::string& name) {
  std::vector<NamedVariable>& variables = std::get<0>(layer.weft_fields());
  const auto found = std::ranges::find(variables, name, &NamedVariable::name);
  return found == variables.end() ? nullptr : &found->variable;
}

/// A recurrent layer's variables have names that depend on its options.
template <std::derived_from<nn::Recurrent> Layer>
void bind_fields(nb::class_<Layer>& layer) {
  using Self = nb::pointer_and_handle<Layer>;
  layer
      .def("__getattr__",
           [](Self self, const std::string& name) {
             if (const Variable* found = variable_named(*self.p, name)) return found->share();
             throw nb::attribute_error((type_name_of(self.h) + " has no " + name).c_str());
           })
      .def(
          "__setattr__",
          [](nb::handle self, const nb::str& name, nb::handle given) {
            // A subclass may set attributes before it constructs the layer.
            Variable* const found = nb::inst_ready(self)
                                        ? variable_named(nb::cast<Layer&>(self), name.c_str())
                                        : nullptr;
            if (found != nullptr) {
              *found = to_tie(name.c_str(), given);
            } else if (PyObject_GenericSetAttr(self.ptr(), name.ptr(), given.ptr()) < 0) {
              throw nb::python_error();
            }
          },
          "name"_a, "value"_a.none());
}

/// An attribute for each of its WEFT_FIELDS.
template <class Layer>
void bind_fields(nb::class_<Layer>& layer) {
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    (bind_field<I>(layer), ...);
  }(std::make_index_sequence<std::tuple_size_v<decltype(std::declval<Layer>().weft_fields())>>());
}

/// With its fields, and a constructor that takes these arguments.
template <class Layer, class... Args>
nb::class_<Layer> bind_layer(nb::module_& m, const char* name, const auto& arguments,
                             const auto&... keywords) {
  nb::class_<Layer> layer = bind_module<Layer>(m, name);
  define(layer, "__init__", construct<Layer, Args...>, arguments, keywords...);
  bind_fields(layer);
  return layer;
}

template <class Layer>
void call_without_mode(nb::class_<Layer> layer) {
  layer.def("__call__", &Layer::operator(), "x"_a, kReleasesGil);
}

/// Follows the last overload of `__call__`. The mark is for Sequential.
void require_mode(nb::handle layer) {
  explain_missing_mode(layer, "__call__");
  layer.attr("_takes_mode") = true;
}

template <class Layer>
void call_with_mode(nb::class_<Layer> layer) {
  require_mode(layer.def("__call__", &Layer::operator(), "x"_a, "mode"_a, kReleasesGil));
}

void bind_plain_layers(nb::module_& m) {
  call_without_mode(bind_layer<nn::Linear, int64_t, int64_t, const nn::LinearOptions&>(
      m, "Linear", tuple("in_features"_a, "out_features"_a),
      Keyword{"bias", &nn::LinearOptions::bias}));
  call_without_mode(bind_layer<nn::Embedding, int64_t, int64_t, const nn::EmbeddingOptions&>(
      m, "Embedding", tuple("rows"_a, "width"_a),
      Keyword{"padding_idx", &nn::EmbeddingOptions::padding_idx}));
  call_with_mode(
      bind_module<nn::Dropout>(m, "Dropout").def(nb::init<double>(), "p"_a = nn::Dropout().p));
}

void bind_quantized(nb::module_& m) {
  using Layer = nn::QuantizedLinear;
  auto layer = bind_module<Layer>(m, "QuantizedLinear");
  bind_fields(layer);
  layer.def("__init__", construct<Layer, X, X, int>, "weight"_a, "bias"_a.none(), "bits"_a)
      .def("rows", &Layer::rows, "indices"_a, kReleasesGil)
      .def("weight", &Layer::weight, kReleasesGil);
  call_without_mode(layer);
}

template <class Layer, class O>
void bind_convolution(nb::module_& m, const std::string& name, const auto&... more) {
  call_without_mode(bind_layer<Layer, int64_t, int64_t, const PerAxis&, const O&>(
      m, name.c_str(), tuple("in_channels"_a, "out_channels"_a, "kernel_size"_a),
      Keyword{"stride", &O::stride}, Keyword{"padding", &O::padding}, more...,
      Keyword{"dilation", &O::dilation}, Keyword{"groups", &O::groups}, Keyword{"bias", &O::bias}));
}

template <int kAxes>
void bind_convolutions(nb::module_& m) {
  using Transposed = nn::ConvTransposeNdOptions;
  const std::string suffix = std::to_string(kAxes) + 'd';
  bind_convolution<nn::ConvNd<kAxes>, nn::ConvNdOptions<kAxes>>(m, "Conv" + suffix);
  bind_convolution<nn::ConvTransposeNd<kAxes>, Transposed>(
      m, "ConvTranspose" + suffix, Keyword{"output_padding", &Transposed::output_padding});
}

template <class Layer, class O, class... Args>
nb::class_<Layer> bind_norm(nb::module_& m, const char* name, const auto& arguments,
                            const auto&... more) {
  return bind_layer<Layer, Args..., const O&>(m, name, arguments, Keyword{"eps", &O::eps},
                                              Keyword{"affine", &O::affine}, more...);
}

void bind_norms(nb::module_& m) {
  call_with_mode(bind_norm<nn::BatchNorm, nn::BatchNormLayerOptions, int64_t>(
      m, "BatchNorm", tuple("channels"_a),
      Keyword{"momentum", &nn::BatchNormLayerOptions::momentum}));
  call_without_mode(bind_norm<nn::LayerNorm, nn::LayerNormOptions, const Shape&>(
      m, "LayerNorm", tuple("normalized"_a), Keyword{"bias", &nn::LayerNormOptions::bias}));
  call_without_mode(bind_norm<nn::RMSNorm, nn::RMSNormOptions, const Shape&>(
      m, "RMSNorm", tuple("normalized"_a)));
  call_without_mode(bind_norm<nn::GroupNorm, nn::GroupNormOptions, int64_t, int64_t>(
      m, "GroupNorm", tuple("groups"_a, "channels"_a)));
}

template <class Layer, class... Sequences>
void call_with_mask(nb::class_<Layer>& layer, const auto&... names) {
  const auto call = +[](const Layer& self, const Sequences&... sequences, nn::Mode mode,
                        const AttentionOptions& seen) { return self(sequences..., mode, seen); };
  define(layer, "__call__", call, tuple(names..., "mode"_a, kReleasesGil),
         Keyword{"mask", &AttentionOptions::mask}, Keyword{"causal", &AttentionOptions::causal});
}

void bind_attention(nb::module_& m) {
  using Heads = nn::MultiheadAttentionOptions;
  auto heads = bind_layer<nn::MultiheadAttention, int64_t, int64_t, const Heads&>(
      m, "MultiheadAttention", tuple("width"_a, "heads"_a), Keyword{"dropout", &Heads::dropout},
      Keyword{"bias", &Heads::bias}, Keyword{"rotary_base", &Heads::rotary_base});
  call_with_mask<nn::MultiheadAttention, Tensor>(heads, "x"_a);
  call_with_mask<nn::MultiheadAttention, Tensor, Tensor, Tensor>(heads, "query"_a, "key"_a,
                                                                 "value"_a);
  require_mode(heads);

  using O = nn::TransformerOptions;
  auto block = bind_layer<nn::TransformerEncoderLayer, int64_t, int64_t, const O&>(
      m, "TransformerEncoderLayer", tuple("width"_a, "heads"_a),
      Keyword{"feedforward", &O::feedforward}, Keyword{"dropout", &O::dropout},
      Keyword{"gelu", &O::gelu}, Keyword{"eps", &O::eps}, Keyword{"norm_first", &O::norm_first},
      Keyword{"bias", &O::bias}, Keyword{"rotary_base", &O::rotary_base});
  call_with_mask<nn::TransformerEncoderLayer, Tensor>(block, "x"_a);
  require_mode(block);
}

template <class Layer, class... States>
void bind_recurrent(nb::module_& m, const char* name, const auto&... state_names) {
  using O = nn::RecurrentOptions;
  const auto call = [](const Layer& self, X x, nn::Mode mode, const States&... first) {
    return tuple<Tensor, States...>(self(x, mode, first...).weft_fields());
  };
  auto layer = bind_layer<Layer, int64_t, int64_t, const O&>(
      m, name, tuple("features"_a, "units"_a), Keyword{"layers", &O::layers},
      Keyword{"bias", &O::bias}, Keyword{"batch_first", &O::batch_first},
      Keyword{"dropout", &O::dropout}, Keyword{"bidirectional", &O::bidirectional});
  layer.def("__call__", call, "x"_a, "mode"_a, (state_names = nb::none())..., kReleasesGil);
  if constexpr (sizeof...(States) == 2) {
    const auto call_with_pair = [call](const Layer& self, X x, nn::Mode mode,
                                       const std::pair<Tensor, Tensor>& state) {
      return call(self, x, mode, state.first, state.second);
    };
    layer.def("__call__", call_with_pair, "x"_a, "mode"_a, "state"_a, kReleasesGil);
  }
  require_mode(layer);
}

template <class Target>
void convert(nb::handle module, Target target) {
  std::vector<NamedVariable> variables = variables_of(module);
  without_gil([&] { nn::to(variables, target); });
}

nb::handle clone(nb::handle module, nb::handle fresh) {
  std::vector<NamedVariable> to = variables_of(fresh), from = variables_of(module);
  without_gil([&] { detail::take_over(std::move(to), from); });
  return fresh;
}

void bind_module_functions(nb::module_& m) {
  m.def(
      "freeze",
      [](nb::handle module, bool frozen) {
        std::vector<NamedVariable> variables = variables_of(module);
        nn::freeze(variables, frozen);
      },
      "module"_a, "frozen"_a = true);
  m.def("to", convert<DType>, "module"_a, "dtype"_a)
      .def("to", convert<const std::string&>, "module"_a, "device"_a)
      .def(
          "summary", [](nb::handle module) { return nn::summary(variables_of(module)); },
          "module"_a)
      .def("clone", clone, "module"_a, "fresh"_a,
           nb::sig("def clone(module: weft.typing.T, fresh: weft.typing.T) -> weft.typing.T"),
           "Gives a new module like this one a copy of each variable, and returns it.");
}

}  // namespace

void explain_missing_mode(nb::handle scope, const char* name) {
  const auto explain = [](const nb::args& args, const nb::kwargs& kwargs) {
    for (const nb::handle each : nb::list(args) + kwargs.values()) {
      if (each.type().is(nb::detail::MembersOnly<nn::Mode>::type)) throw nb::next_overload();
    }
    throw nb::type_error("this call needs the mode; pass nn.train or nn.eval after the input");
  };
  // No call fits these types, so a type checker still reports the mistake.
  const std::string signature = "def " + std::string(name) + (scope.is_type() ? "(self, " : "(") +
                                "no_mode: typing.Never, /) -> typing.Never";
  if (scope.is_type()) {
    nb::cpp_function_def([explain](nb::handle, const nb::args& args,
                                   const nb::kwargs& kwargs) { explain(args, kwargs); },
                         nb::scope(scope), nb::name(name), nb::is_method(),
                         nb::sig(signature.c_str()));
  } else {
    nb::cpp_function_def(explain, nb::scope(scope), nb::name(name), nb::sig(signature.c_str()));
  }
}

void bind_layers(nb::module_& module) {
  for (const auto bind :
       {bind_plain_layers, bind_quantized, bind_convolutions<1>, bind_convolutions<2>,
        bind_convolutions<3>, bind_norms, bind_attention, bind_module_functions})
    bind(module);
  bind_recurrent<nn::RNN, Tensor>(module, "RNN", "hidden"_a);
  bind_recurrent<nn::GRU, Tensor>(module, "GRU", "hidden"_a);
  bind_recurrent<nn::LSTM, Tensor, Tensor>(module, "LSTM", "hidden"_a, "cell"_a);
}

void bind_initializers(nb::module_& module) {
  namespace init = nn::init;
  const auto gain = "gain"_a = 1.0, relu_gain = "gain"_a = init::kReluGain;
  const auto mean = "mean"_a = 0.0, stddev = "stddev"_a = 1.0, fan = "fan"_a = init::Fan::in;
  module.def("constant", init::constant, "variable"_a, "value"_a, kReleasesGil)
      .def("uniform", init::uniform, "variable"_a, "low"_a = 0.0, "high"_a = 1.0, kReleasesGil)
      .def("normal", init::normal, "variable"_a, mean, stddev, kReleasesGil)
      .def("trunc_normal", init::trunc_normal, "variable"_a, mean, stddev, "low"_a = -2.0,
           "high"_a = 2.0, kReleasesGil)
      .def("xavier_uniform", init::xavier_uniform, "weight"_a, gain, kReleasesGil)
      .def("xavier_normal", init::xavier_normal, "weight"_a, gain, kReleasesGil)
      .def("orthogonal", init::orthogonal, "weight"_a, gain, kReleasesGil)
      .def("kaiming_uniform", init::kaiming_uniform, "weight"_a, relu_gain, fan, kReleasesGil)
      .def("kaiming_normal", init::kaiming_normal, "weight"_a, relu_gain, fan, kReleasesGil);
}

}  // namespace weft::python
