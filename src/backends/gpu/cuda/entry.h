#pragma once

#include "core/shared_library.h"

namespace weft::gpu::cuda {

/// A function of a library that is opened at run time. It keeps its name for errors.
template <class Function>
class Entry {
 public:
  Entry(const os::SharedLibrary& library, const char* name) : name_(name) {
    library.find(function_, name);
  }

  const char* name() const { return name_; }
  auto operator()(auto... arguments) const { return function_(arguments...); }

 private:
  const char* name_;
  Function* function_ = nullptr;
};

}  // namespace weft::gpu::cuda

/// Declares an Entry in a struct that begins with its `library`. The name is quoted in a second
/// step, after cuda.h's macros have turned it into the symbol's, such as cuMemAlloc_v2.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define WEFT_ENTRY(function) Entry<decltype(::function)> function{library, WEFT_QUOTE(function)};
#define WEFT_QUOTE(text) #text
