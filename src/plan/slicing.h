#pragma once

// How single kernels divide along the batch.

#include <optional>
#include <vector>

#include "plan/plan.h"

namespace weft::plan {

/// The size of the axis that the kernel would be cut along, or 0 if it has none.
std::int64_t leading_size(const Kernel& kernel);

/// The kernel with the `cut` of each view set, if it can run on a slice of its leading axis while
/// all that the slices share stays in a cache of this size.
std::optional<Kernel> cut_along_batch(Kernel kernel, std::int64_t cache_bytes);

/// Whether each row of the view lies within the same row of its storage. Only then can a slice read
/// what it has just written, without waiting for the other slices.
bool keeps_to_its_rows(const View& view, const Storage& storage);

/// The number of slices for a region of these kernels. It depends on shapes alone, so that results
/// do not depend on the number of threads. Less than 2 means that a region would not pay.
std::int64_t count_slices(const std::vector<Kernel>& kernels, std::int64_t cache_bytes);

}  // namespace weft::plan
