#pragma once

#include <string>

namespace weft::os {

/// A library that is opened at run time, so that programs start where it is missing. It stays open.
class SharedLibrary {
 public:
  /// If it cannot be opened, the Error bears the name `user` and gives the system's reason.
  SharedLibrary(std::string user, const std::string& file);

  /// Points `function` at the one with this name, which must exist.
  template <class Function>
  void find(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;

  std::string user_;
  void* handle_;
};

}  // namespace weft::os
