#pragma once

#include <weft/models/tokenizer.h>
#include <weft/module.h>

#include <optional>
#include <string>
#include <vector>

namespace weft::models {

/// Texts of different lengths, as tensors [batch, length]. A compiled function can take it.
struct TokenBatch {
  Tensor ids;
  /// Nonzero for a token, and zero for padding. By default there is no padding.
  std::optional<Tensor> mask = std::nullopt;
  /// Which text of a pair each token belongs to. By default, the first.
  std::optional<Tensor> type_ids = std::nullopt;
  WEFT_FIELDS(ids, mask, type_ids)
};

/// Encodes each text, and pads it at the end to the length of the longest.
TokenBatch encode_batch(const Tokenizer& tokenizer, const std::vector<std::string>& texts,
                        const EncodeOptions& options = {});

}  // namespace weft::models
