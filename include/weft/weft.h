#pragma once

#include <weft/compile.h>
#include <weft/data.h>
#include <weft/device.h>
#include <weft/error.h>
#include <weft/grad.h>
#include <weft/graph.h>
#include <weft/io.h>
#include <weft/module.h>
#include <weft/nn.h>
#include <weft/ops.h>
#include <weft/optim.h>
#include <weft/random.h>
#include <weft/tensor.h>
#include <weft/variable.h>
