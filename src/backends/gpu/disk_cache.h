#pragma once

#include <weft/detail/function_ref.h>

#include <string>

namespace weft::gpu {

/// What `make` gave for this key, in this process or an earlier one. The files are in
/// `WEFT_CACHE_DIR`, else in "weft" under the user's cache folder; an empty setting keeps none. A
/// folder that cannot be written, or a damaged file, costs only time.
std::string cached_on_disk(const std::string& key, detail::FunctionRef<std::string()> make);

}  // namespace weft::gpu
