#pragma once

#include <string>

#include "stage.h"

namespace weft::models::tokenizing {

/// SentencePiece's visible space, as a pre-tokenizer and a decoder both describe it.
struct Metaspace {
  explicit Metaspace(const Config& step)
      : mark(nonempty_text(step["replacement"])), splits(step["split"].flag(true)) {
    // Older files have add_prefix_space and str_rep, and no split.
    allow_only(step, {"replacement", "prepend_scheme", "split", "add_prefix_space", "str_rep"});
    const std::string scheme = step["prepend_scheme"].text("always");
    if (scheme != "always" && scheme != "first" && scheme != "never")
      step["prepend_scheme"].refuse("always, first and never");
    marks_first_piece = scheme != "never" && step["add_prefix_space"].flag(true);
    marks_every_piece = marks_first_piece && scheme == "always";
  }

  std::string mark;
  bool splits, marks_first_piece, marks_every_piece;
};

}  // namespace weft::models::tokenizing
