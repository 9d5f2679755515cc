// Calls of compiled functions, whose arguments are trees.

#include <variant>

#include "arrays.h"
#include "keywords.h"
#include "topics.h"
#include "trees.h"

namespace weft::python {
namespace {

using Stream = std::span<const Tensor>;

/// What a plan takes anew on each call, and a key for all the rest, which tracing freezes.
class Arguments {
 public:
  /// Arrays are lent only to a call that runs at once.
  Arguments(nb::handle tree, bool borrows) : borrows_(borrows) {
    mould_ = map_leaves(
        tree, [&](nb::handle leaf) { return add_leaf(leaf); },
        [&](nb::handle branch) { add_branch(branch); });
  }

  void add_to(detail::Call& call) const {
    for (const Input& input : inputs_) {
      std::visit(
          [&]<class T>(const T& value) {
            if constexpr (std::is_same_v<T, Loan>) {
              call.add(value.view());
            } else {
              call.add(value);
            }
          },
          input);
    }
    call.add_to_key(std::as_bytes(std::span(key_)));
  }

  /// The tree, with these tensors for its inputs.
  nb::object filled(Stream tensors) const {
    std::size_t next = 0;
    const auto fill = [&](nb::handle leaf) {
      if (leaf.is(nb::type<Tensor>())) return nb::cast(Tensor(tensors[next++]));
      if (!nb::isinstance<Gradients>(leaf)) return nb::borrow(leaf);
      const std::size_t first = std::exchange(next, next + nb::len(leaf));
      return with_tensors(leaf, tensors.subspan(first));
    };
    return map_leaves(mould_, fill, [](nb::handle) {});
  }

  /// The tree as the function receives it inside another transform.
  nb::object received() const {
    std::vector<Tensor> tensors;
    for (const Input& input : inputs_) {
      std::visit(
          [&]<class T>(const T& value) {
            if constexpr (!std::is_same_v<T, Loan>) tensors.push_back(detail::received(value));
          },
          input);
    }
    return filled(tensors);
  }

  /// It holds the objects whose addresses are in the key, so a plan must keep it.
  nb::handle mould() const { return mould_; }

 private:
  using Input = std::variant<Tensor, Loan, double, std::int64_t>;

  nb::object add_leaf(nb::handle leaf) {
    if (nb::isinstance<Tensor>(leaf)) return add_input(tensor_from(leaf));
    if (nb::isinstance<Variable>(leaf)) {
      add_to_key('v', nb::cast<const Variable&>(leaf).id());
    } else if (is_array(leaf)) {
      std::optional<Loan> loan = borrows_ ? Loan::to_read(leaf) : std::nullopt;
      return loan ? add_input(*std::move(loan)) : add_input(copy_of_array(leaf));
    } else if (const std::optional<Scalar> number = from_python<Scalar>(leaf)) {
      return add_number(to_python(*number));
    } else if (nb::isinstance<Gradients>(leaf)) {
      return add_gradients(leaf);
    } else {
      add_setting(leaf);
    }
    return nb::borrow(leaf);
  }

  nb::object add_input(Input input) {
    add_to_key('i', static_cast<char>(input.index()));
    inputs_.push_back(std::move(input));
    return nb::borrow(nb::type<Tensor>());
  }

  nb::object add_number(const nb::object& number) {
    if (nb::isinstance<nb::float_>(number)) return add_input(nb::cast<double>(number));
    if (nb::isinstance<nb::bool_>(number)) {
      add_to_key('b', nb::cast<bool>(number));
      return number;
    }
    std::int64_t integer = 0;
    if (!nb::try_cast(number, integer)) throw nb::value_error("compile: an int must fit in i64");
    return add_input(integer);
  }

  nb::object add_gradients(nb::handle gradients) {
    for (const Gradients::Entry& entry : nb::cast<const Gradients&>(gradients)) {
      add_to_key(entry.used ? 'g' : 'u', entry.variable.id());
      add_input(entry.gradient);
    }
    return split_tree(gradients).mould;
  }

  /// Only what cannot change unseen, or what is meant to be captured, may be frozen.
  void add_setting(nb::handle leaf) {
    static const nb::handle enum_type =
        nb::object(nb::module_::import_("enum").attr("Enum")).release();
    if (nb::isinstance<nb::str>(leaf)) return add_text(leaf);
    if (leaf.is_none() || nb::isinstance(leaf, enum_type) || is_module(leaf))
      return add_to_key('o', leaf.ptr());
    throw nb::type_error(("compile: an argument cannot be " + type_name_of(leaf) +
                          "; pass tensors, arrays, numbers, strings, enums, modules or None, or "
                          "tuples, lists and dicts of those")
                             .c_str());
  }

  void add_branch(nb::handle branch) {
    add_to_key('(', branch.type().ptr());
    add_to_key('#', nb::len(branch));
    if (nb::isinstance<nb::dict>(branch)) add_text(nb::list(branch));
  }

  void add_text(nb::handle object) {
    key_.append("s").append(nb::repr(object).c_str()).push_back('\0');
  }

  template <class T>
  void add_to_key(char tag, T value) {
    key_.push_back(tag);
    key_.append(reinterpret_cast<const char*>(&value), sizeof(T));
  }

  bool borrows_;
  std::vector<Input> inputs_;
  std::string key_;
  nb::object mould_;
};

/// The plans of one function. Python holds the function, where the garbage collector can see it.
class Plans {
 public:
  Plans(bool check, bool prepares_weights, std::optional<std::uint64_t> memory_budget)
      : cache_(detail::make_plan_cache({check, prepares_weights, memory_budget})) {}

  nb::object call(nb::handle fn, const nb::tuple& args, const nb::dict& kwargs) const {
    // Inside another transform the function is inlined, so that gradients and fusion see into it.
    if (detail::is_recording()) return apply(fn, Arguments(joined(args, kwargs), false).received());
    const Outcome outcome = run(fn, Arguments(joined(args, kwargs), true), std::nullopt);
    return with_tensors(*outcome.moulds->result, outcome.tensors, as_result);
  }

  void call_into(nb::handle fn, const nb::sequence& outputs, const nb::tuple& args,
                 const nb::dict& kwargs) const {
    std::vector<Loan> loans;
    std::vector<MemoryView> views;
    for (const nb::handle output : outputs)
      views.push_back(loans.emplace_back(Loan::to_write(output)).view());
    run(fn, Arguments(joined(args, kwargs), true), views);
  }

 private:
  struct Moulds : std::enable_shared_from_this<Moulds> {
    Moulds(nb::handle given, nb::handle returned) : arguments(given), result(returned) {}

    Kept arguments, result;
  };

  struct Outcome {
    std::vector<Tensor> tensors;
    std::shared_ptr<const Moulds> moulds;
  };

  static nb::tuple joined(const nb::tuple& args, const nb::dict& kwargs) {
    return nb::len(kwargs) == 0 ? nb::make_tuple(args) : nb::make_tuple(args, kwargs);
  }

  static nb::object apply(nb::handle fn, const nb::object& joined) {
    return nb::len(joined) == 1 ? fn(*joined[0]) : fn(*joined[0], **joined[1]);
  }

  Outcome run(nb::handle fn, const Arguments& arguments,
              std::optional<std::span<const MemoryView>> outputs) const {
    const WithoutGil released;
    detail::Call call(*cache_, nullptr);
    if (outputs) call.write_into(*outputs);
    arguments.add_to(call);
    const Stream results = call.run([&](Stream stand_ins) {
      const WithGil held;
      const KeptBy owner(nb::find(this));
      Split result = split_tree(apply(fn, arguments.filled(stand_ins)));
      const auto moulds = std::make_shared<Moulds>(arguments.mould(), result.mould);
      return detail::Traced{std::move(result.tensors), moulds};
    });
    return {{results.begin(), results.end()},
            static_cast<const Moulds*>(call.mould())->shared_from_this()};
  }

  std::shared_ptr<detail::PlanCache> cache_;
};

}  // namespace

void bind_compile(nb::module_& internals) {
  nb::class_<Plans>(internals, "Plans", collectable())
      .def(nb::init<bool, bool, std::optional<std::uint64_t>>(), "check"_a, "prepares_weights"_a,
           "memory_budget"_a.none())
      .def("call", &Plans::call)
      .def("call_into", &Plans::call_into);
  internals.def("run_as_checkpoint",
                [](const nb::callable& body) -> nb::object { return checkpoint(body)(); });
  nb::class_<Result, Tensor>(internals, "Result");
}

}  // namespace weft::python
