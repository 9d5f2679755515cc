#pragma once

#include <weft/ops/activations.h>
#include <weft/ops/assemble.h>
#include <weft/ops/control.h>
#include <weft/ops/create.h>
#include <weft/ops/elementwise.h>
#include <weft/ops/images.h>
#include <weft/ops/index.h>
#include <weft/ops/losses.h>
#include <weft/ops/normalize.h>
#include <weft/ops/products.h>
#include <weft/ops/quantize.h>
#include <weft/ops/recurrent.h>
#include <weft/ops/reduce.h>
#include <weft/ops/views.h>
