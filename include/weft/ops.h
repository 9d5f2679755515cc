#pragma once

#include <weft/ops/create.h>
#include <weft/ops/elementwise.h>
#include <weft/ops/images.h>
#include <weft/ops/index.h>
#include <weft/ops/learn.h>
#include <weft/ops/products.h>
#include <weft/ops/reduce.h>
#include <weft/ops/views.h>
