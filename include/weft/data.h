#pragma once

#include <weft/data/batches.h>
#include <weft/data/images.h>
