#pragma once

#include <stdexcept>

namespace weft {

/// Every failure in weft. The message names the operation and the shapes, file or device involved.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace weft
