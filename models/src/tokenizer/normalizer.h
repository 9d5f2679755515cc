#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "stage.h"

namespace weft::models::tokenizing {

using Rewrite = std::function<std::string(std::string_view)>;

/// A Replace step, which decoders have too.
Rewrite replacement(const Config& step);

/// Rewrites a text before it is split.
class Normalizer {
 public:
  explicit Normalizer(const Config& settings);

  /// The result is `text` itself, or lies in `storage`.
  std::string_view operator()(std::string_view text, std::string& storage) const;

 private:
  std::vector<Rewrite> steps_;
};

}  // namespace weft::models::tokenizing
