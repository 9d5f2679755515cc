#include "core/error.h"

namespace weft {
namespace {

thread_local const char* blamed = nullptr;

}  // namespace

Blame::Blame(const char* op) : outer_(blamed) {
  if (op == nullptr || blamed == nullptr) blamed = op;
}

Blame::~Blame() { blamed = outer_; }

const char* Blame::current() { return blamed; }

void throw_error(std::string_view where, fmt::string_view message, fmt::format_args args) {
  throw Error(
      fmt::format("{}: {}", blamed != nullptr ? blamed : where, fmt::vformat(message, args)));
}

}  // namespace weft
