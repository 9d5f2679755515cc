#pragma once

// The networks read their settings as the tokenizer does, which includes nothing from above it.
#include "tokenizer/config.h"
