#include "core/shared_library.h"

#include "core/error.h"
#include "core/os.h"

namespace weft::os {

SharedLibrary::SharedLibrary(std::string user, const std::string& file)
    : user_(std::move(user)), handle_(open_library(file)) {
  if (handle_ == nullptr)
    fail(user_, "needs a library that could not be opened: {}", library_error());
}

void* SharedLibrary::address_of(const char* name) const {
  void* const address = find_symbol(handle_, name);
  if (address == nullptr) fail(user_, "needs a newer library: {}", library_error());
  return address;
}

}  // namespace weft::os
