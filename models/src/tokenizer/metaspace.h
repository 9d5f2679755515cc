#pragma once

#include <string>

#include "settings.h"

namespace weft::models::tokenizing {

/// SentencePiece's visible space, as a pre-tokenizer and a decoder both describe it.
struct Metaspace {
  explicit Metaspace(const Settings& step)
      : mark(step["replacement"].nonempty_text()), splits(step["split"].flag_or(true)) {
    // Older files have add_prefix_space and str_rep, and no split.
    step.allow_only({"replacement", "prepend_scheme", "split", "add_prefix_space", "str_rep"});
    const std::string scheme = step["prepend_scheme"].text_or("always");
    if (scheme != "always" && scheme != "first" && scheme != "never")
      step["prepend_scheme"].refuse();
    marks_first_piece = scheme != "never" && step["add_prefix_space"].flag_or(true);
    marks_every_piece = marks_first_piece && scheme == "always";
  }

  std::string mark;
  bool splits, marks_first_piece, marks_every_piece;
};

}  // namespace weft::models::tokenizing
