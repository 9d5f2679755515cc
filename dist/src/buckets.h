#pragma once

#include <weft/detail/transport.h>

#include <optional>
#include <string>
#include <vector>

namespace weft::dist {

struct NamedTensor {
  std::string name;
  Tensor value;
};

/// The exchange's result for each tensor. Neighbours travel end to end, in buckets of about this
/// size, and the first bucket sets out first. All ranks must have the same names.
std::vector<Tensor> exchange_in_buckets(detail::Exchange exchange,
                                        const std::vector<NamedTensor>& tensors,
                                        std::optional<std::uint64_t> bucket_bytes);

}  // namespace weft::dist
