#include "core/shared_library.h"

#include <dlfcn.h>

#include "core/error.h"

namespace weft::os {

SharedLibrary::SharedLibrary(std::string user, const std::string& file)
    : user_(std::move(user)), handle_(dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) fail(user_, "needs a library that could not be opened: {}", dlerror());
}

void* SharedLibrary::address_of(const char* name) const {
  void* const address = dlsym(handle_, name);
  if (address == nullptr) fail(user_, "needs a newer library: {}", dlerror());
  return address;
}

}  // namespace weft::os
