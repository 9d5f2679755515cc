#pragma once

#include <weft/optim/gradients.h>
#include <weft/optim/lbfgs.h>
#include <weft/optim/moving_average.h>
#include <weft/optim/rules.h>
#include <weft/optim/schedules.h>
