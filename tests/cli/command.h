#pragma once

#include <sys/wait.h>

#include <cstdio>
#include <string>
#include <vector>

namespace weft::test {

struct Finished {
  int status;
  /// Standard output, and then or between its lines standard error.
  std::string text;
};

/// The arguments hold no single quote.
inline Finished run_weft(const std::vector<std::string>& arguments) {
  std::string command = "'" WEFT_COMMAND "'";
  for (const std::string& argument : arguments) command += " '" + argument + "'";
  std::FILE* const pipe = popen((command + " 2>&1").c_str(), "r");  // NOLINT(cert-env33-c)
  std::string text;
  for (int next = 0; (next = std::fgetc(pipe)) != EOF;) text += static_cast<char>(next);
  const int status = pclose(pipe);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, text};
}

}  // namespace weft::test
