#pragma once

#include "plan/backend.h"

namespace weft::runtime {

const plan::Backend& default_backend();

}  // namespace weft::runtime
