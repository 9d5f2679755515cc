#include <weft/models/token_batch.h>
#include <weft/ops.h>

#include <algorithm>

namespace weft::models {
namespace {

TokenBatch padded(const std::vector<std::vector<std::int64_t>>& rows) {
  std::size_t longest = 0;
  for (const auto& row : rows) longest = std::max(longest, row.size());
  std::vector<std::int64_t> ids;
  std::vector<bool> mask;
  for (const auto& row : rows) {
    ids.insert(ids.end(), row.begin(), row.end());
    mask.resize(ids.size(), true);
    ids.resize(ids.size() + longest - row.size());
    mask.resize(ids.size(), false);
  }
  const Shape shape{rows.size(), longest};
  return {tensor(std::move(ids), shape), tensor(std::move(mask), shape)};
}

}  // namespace

TokenBatch encode_batch(const Tokenizer& tokenizer, const std::vector<std::string>& texts,
                        const EncodeOptions& options) {
  std::vector<std::vector<std::int64_t>> rows;
  for (const std::string& text : texts) rows.push_back(tokenizer.encode(text, options));
  return padded(rows);
}

}  // namespace weft::models
