#include "keywords.h"
#include "topics.h"
#include "trees.h"

namespace weft::python {
namespace {

using namespace optim;
using std::tuple;

constexpr const char* kLossSignature =
    "(self, loss: collections.abc.Callable[[], weft.typing.T]) -> weft.typing.T";

template <class Class, class... Args>
void construct(Class* self, nb::handle module, Args... arguments) {
  const std::vector<NamedVariable> variables = variables_of(module);
  without_gil([&] { new (self) Class(variables, arguments...); });
}

/// A schedule that is still Python's, since it is not yet known who will keep it.
class GivenSchedule : public nb::object {
 public:
  NB_OBJECT_DEFAULT(GivenSchedule, object, "weft.typing.Schedule", PyCallable_Check)
};

template <class Options>
struct Settings : Options, Controls {
  std::optional<GivenSchedule> given_schedule;
};

template <class Rule, class Options>
void bind_rule(nb::module_& m, const char* name, const auto&... keywords) {
  using All = Settings<Options>;
  const auto make = +[](nb::pointer_and_handle<Rule> self, nb::handle module, All all) {
    const KeptBy owner(self.h);
    if (all.given_schedule) all.schedule = nb::cast<Schedule>(*all.given_schedule);
    construct<Rule, const Options&, const Controls&>(self.p, module, all, all);
  };
  nb::class_<Rule, Optimizer> rule(m, name, collectable());
  define(rule, "__init__", make, tuple("module"_a), Keyword{"lr", &Options::lr}, keywords...,
         Keyword{"weight_decay", &Options::weight_decay}, Keyword{"schedule", &All::given_schedule},
         Keyword{"max_grad_norm", &Controls::max_grad_norm}, Keyword{"groups", &Controls::groups});
}

template <class Rule, class O>
void bind_rule_with_moments(nb::module_& m, const char* name) {
  bind_rule<Rule, O>(m, name, Keyword{"beta1", &O::beta1}, Keyword{"beta2", &O::beta2},
                     Keyword{"eps", &O::eps});
}

void bind_rules(nb::module_& m) {
  bind_rule<Sgd, SgdOptions>(m, "SGD", Keyword{"momentum", &SgdOptions::momentum},
                             Keyword{"nesterov", &SgdOptions::nesterov});
  bind_rule_with_moments<Adam, AdamOptions>(m, "Adam");
  bind_rule_with_moments<AdamW, AdamWOptions>(m, "AdamW");
  bind_rule_with_moments<Lamb, LambOptions>(m, "Lamb");
  bind_rule<RmsProp, RmsPropOptions>(m, "RMSprop", Keyword{"alpha", &RmsPropOptions::alpha},
                                     Keyword{"eps", &RmsPropOptions::eps},
                                     Keyword{"momentum", &RmsPropOptions::momentum},
                                     Keyword{"centered", &RmsPropOptions::centered});
  bind_rule<Adagrad, AdagradOptions>(
      m, "Adagrad", Keyword{"lr_decay", &AdagradOptions::lr_decay},
      Keyword{"initial_accumulator_value", &AdagradOptions::initial_accumulator_value},
      Keyword{"eps", &AdagradOptions::eps});
  bind_rule<Adadelta, AdadeltaOptions>(m, "Adadelta", Keyword{"rho", &AdadeltaOptions::rho},
                                       Keyword{"eps", &AdadeltaOptions::eps});
}

Selection selection_of(nb::handle chosen) {
  if (is_module(chosen) || !nb::isinstance<nb::callable>(chosen)) return variables_of(chosen);
  return [accepts = Kept(chosen)](const NamedVariable& named) {
    const WithGil held;
    return static_cast<bool>(nb::bool_((*accepts)(named.name, named.variable.share())));
  };
}

void bind_optimizer(nb::module_& m) {
  using Setting = std::optional<double>;
  nb::class_<Group>(m, "Group", collectable(),
                    "Other settings for a module, or where fn(name, variable) is true.")
      .def(
          "__init__",
          [](nb::pointer_and_handle<Group> self, nb::handle variables, Setting lr_scale,
             Setting weight_decay) {
            const KeptBy owner(self.h);
            new (self.p) Group{selection_of(variables), lr_scale, weight_decay};
          },
          "variables"_a, nb::kw_only(), "lr_scale"_a = nb::none(), "weight_decay"_a = nb::none());
  const auto minimize = [](Optimizer& self, const nb::callable& loss) {
    return through_tensors(loss, [&](TensorsFn fn) { return self.minimize(fn); });
  };
  bind_module<Optimizer>(m, "Optimizer")
      .def("minimize", minimize, "loss"_a,
           nb::sig(("def minimize" + std::string(kLossSignature)).c_str()))
      .def("update", &Optimizer::update, "gradients"_a, kReleasesGil)
      .def("scale_loss", &Optimizer::scale_loss, "loss"_a, kReleasesGil)
      .def("unscale", &Optimizer::unscale, "gradients"_a, kReleasesGil)
      .def("loss_scale", &Optimizer::loss_scale, kReleasesGil)
      .def_prop_rw("lr", &Optimizer::lr, &Optimizer::set_lr, kReleasesGil)
      .def("scheduled_lr", &Optimizer::scheduled_lr, kReleasesGil);
}

void bind_lbfgs(nb::module_& m) {
  using O = LbfgsOptions;
  auto lbfgs = bind_module<Lbfgs>(m, "LBFGS");
  define(lbfgs, "__init__", construct<Lbfgs, const O&>, tuple("module"_a), Keyword{"lr", &O::lr},
         Keyword{"max_iter", &O::max_iter}, Keyword{"max_eval", &O::max_eval},
         Keyword{"tolerance_grad", &O::tolerance_grad},
         Keyword{"tolerance_change", &O::tolerance_change},
         Keyword{"history_size", &O::history_size}, Keyword{"line_search", &O::line_search});
  lbfgs.def(
      "minimize",
      [](Lbfgs& self, const nb::callable& loss) {
        return self.minimize([&] {
          const WithGil held;
          return tensor_from(loss());
        });
      },
      "loss"_a, kReleasesGil);
}

void bind_helpers(nb::module_& m) {
  const auto add = [](Accumulator& self, const nb::callable& loss) {
    return through_tensors(loss, [&](TensorsFn fn) { return self.add(fn); });
  };
  bind_module<Accumulator>(m, "Accumulator")
      .def("__init__", construct<Accumulator>, "module"_a)
      .def("add", add, "loss"_a, nb::sig(("def add" + std::string(kLossSignature)).c_str()))
      .def("take", &Accumulator::take, kReleasesGil);
  bind_module<MovingAverage>(m, "MovingAverage")
      .def("__init__", construct<MovingAverage, double>, "module"_a, "decay"_a = 0.999)
      .def("update", &MovingAverage::update, kReleasesGil)
      .def(
          "copy_to",
          [](const MovingAverage& self, nb::handle module) {
            std::vector<NamedVariable> variables = variables_of(module);
            without_gil([&] { self.copy_to(variables); });
          },
          "module"_a);
  m.def("clip_grad_norm", clip_grad_norm, "gradients"_a, "max_norm"_a)
      .def("clip_grad_value", clip_grad_value, "gradients"_a, "limit"_a);
}

/// A partial holds `then` where the collector can see it.
GivenSchedule warm_up_before(std::int64_t updates, const std::optional<GivenSchedule>& then) {
  if (!then) return nb::borrow<GivenSchedule>(nb::cast(warm_up(updates)));
  warm_up(updates);  // Refuses a bad count now.
  const auto factor = [updates](const Schedule& next, const Tensor& done) {
    return warm_up(updates, next)(done);
  };
  return nb::borrow<GivenSchedule>(
      nb::module_::import_("functools").attr("partial")(nb::cpp_function(factor), *then));
}

void bind_schedules(nb::module_& m) {
  m.def("step_decay", step_decay, "period"_a, "factor"_a = 0.1)
      .def("exponential_decay", exponential_decay, "factor"_a)
      .def("linear_decay", linear_decay, "updates"_a, "last"_a = 0.0)
      .def("cosine_decay", cosine_decay, "updates"_a, "last"_a = 0.0)
      .def("warm_up", warm_up_before, "updates"_a, "then"_a = nb::none());
}

}  // namespace

void bind_optimizers(nb::module_& module) {
  for (const auto bind : {bind_optimizer, bind_rules, bind_lbfgs, bind_helpers, bind_schedules})
    bind(module);
}

}  // namespace weft::python
