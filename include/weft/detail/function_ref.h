#pragma once

#include <type_traits>
#include <utility>

namespace weft::detail {

template <class Signature>
class FunctionRef;

/// A borrowed callable. Unlike std::function it never allocates.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class Fn>
    requires std::is_invocable_r_v<Result, const Fn&, Args...>
  FunctionRef(const Fn& fn)
      : target_(&fn), call_([](const void* target, Args... args) -> Result {
          return (*static_cast<const Fn*>(target))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(target_, std::forward<Args>(args)...); }

 private:
  const void* target_;
  Result (*call_)(const void*, Args...);
};

}  // namespace weft::detail
