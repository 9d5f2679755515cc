#pragma once

#include "plan/backend.h"

namespace weft::cpu {

const plan::Backend& backend();

}  // namespace weft::cpu
