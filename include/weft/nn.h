#pragma once

// Layers have PyTorch's parameter names, layouts and initialization.

#include <weft/nn/init.h>
#include <weft/nn/layers.h>
#include <weft/nn/modules.h>
#include <weft/nn/norms.h>
#include <weft/nn/quantized.h>
#include <weft/nn/recurrent.h>
#include <weft/nn/sequential.h>
#include <weft/nn/transformer.h>
