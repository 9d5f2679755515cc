#pragma once

// This process's place in the job, and what ranks tell each other outside plans.

#include <weft/detail/transport.h>
#include <weft/variable.h>

#include <string>

namespace weft::dist {

struct Job {
  detail::Transport& transport;
  int local_rank;
  /// See Team::weight.
  Variable weight;
};

/// The first call starts MPI, unless the program has, and then the program's end stops it.
Job& job();

// Each of these waits, and takes the name of the public function that it is part of.

void meet(const char* user);
/// The root's text.
std::string text_from(int root, const std::string& text, const char* user);
/// Runs `work`. If it throws on any rank, all throw the error of the first of those.
void fail_together(const char* user, detail::FunctionRef<void()> work);

}  // namespace weft::dist
