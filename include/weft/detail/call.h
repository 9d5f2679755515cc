#pragma once

// The part of `compile` that does not depend on the function's type.

#include <weft/compile_options.h>
#include <weft/detail/function_ref.h>
#include <weft/detail/tree.h>
#include <weft/variable.h>

#include <memory>
#include <span>
#include <vector>

namespace weft::detail {

/// The plans of one compiled function.
class PlanCache;
std::shared_ptr<PlanCache> make_plan_cache(const CompileOptions& options = {});

/// Whether this thread is inside `compile`, `trace`, `grad` or `transaction`.
bool is_recording();
/// A number argument as the tensor that a traced function receives.
Tensor number_argument(Scalar number);

/// What tracing returns: the result's tensors, and the rest of it, for `with_tensors`.
struct Traced {
  std::vector<Tensor> tensors;
  std::shared_ptr<const void> mould;
};

/// One call of a compiled function: add the arguments, then run.
class Call {
 public:
  /// `argument_types` tells apart calls whose arguments have different C++ types.
  Call(PlanCache& cache, const void* argument_types);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  template <class T>
  void add(const T& argument) {
    if constexpr (Number<T>) {
      add_number(argument);
    } else if constexpr (Is<T, Tensor> || Is<T, Variable>) {
      add_tensor(argument);
    } else if constexpr (Is<T, MemoryView>) {
      add_view(argument);
    } else {
      static_assert(Branch<const T>,
                    "weft: arguments are tensors and numbers, or tuples, vectors and WEFT_FIELDS "
                    "structs of tensors");
      std::size_t children = 0;
      for_each_child(argument, [&]<class Child>(const Child& child) {
        static_assert(!Number<Child>, "weft: pass a number as an argument of its own");
        static_assert(!Is<Child, Variable>, "weft: capture a module by reference; do not pass it");
        add(child);
        ++children;
      });
      add_length(children);
    }
  }

  /// Calls that differ in these bytes get plans of their own.
  void add_to_key(std::span<const std::byte> bytes);

  /// The views must outlast `run`, which then returns no tensors.
  void write_into(std::span<const MemoryView> outputs);

  /// Runs the plan for these arguments, after calling `trace` on stand-ins if there is none yet.
  std::span<const Tensor> run(FunctionRef<Traced(std::span<const Tensor> stand_ins)> trace);
  /// After `run`, the mould that tracing gave.
  const void* mould() const;

  struct Frame;

 private:
  void add_tensor(const Tensor& tensor);
  void add_view(const MemoryView& view);
  void add_number(Scalar number);
  void add_length(std::size_t length);

  PlanCache& cache_;
  std::unique_ptr<Frame> frame_;
};

}  // namespace weft::detail
