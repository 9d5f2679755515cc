#pragma once

#include <string>

#include "ir/function.h"

namespace weft::ir {

/// One line for each node: `%3: f32[2, 4] = add(%1, %2)`, then any settings.
std::string to_string(const Function& function);
std::string to_json(const Function& function);
std::string to_dot(const Function& function);

/// Prints a new node, if the log level asks for that.
void log(const Node& node);

/// While it lives, the nodes that this thread makes are the compiler's, and are not logged.
class Unlogged {
 public:
  Unlogged();
  Unlogged(const Unlogged&) = delete;
  Unlogged& operator=(const Unlogged&) = delete;
  ~Unlogged();
};

}  // namespace weft::ir
