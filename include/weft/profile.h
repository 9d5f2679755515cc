#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

namespace weft {

/// While it lives, times every kernel of the plans that this thread runs.
class Profiler {
 public:
  struct Kernel {
    /// Its kind and the type of its result, such as "matmul f32[64, 10]".
    std::string name;
    /// How many tasks ran, and their time on all threads together.
    std::int64_t tasks;
    double milliseconds;
  };

  Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  /// The slowest first.
  std::vector<Kernel> kernels() const;
  /// JSON for chrome://tracing and Perfetto. It holds the first million tasks.
  std::string chrome_trace() const;
  friend std::ostream& operator<<(std::ostream& out, const Profiler& profiler);

 private:
  struct State;
  std::unique_ptr<State> state_;
};
std::ostream& operator<<(std::ostream& out, const Profiler& profiler);

/// The most memory that this process has had resident, or 0 if the system does not say.
std::int64_t peak_resident_bytes();

enum class LogLevel : std::uint8_t {
  off,
  /// Prints each operation to standard error as it is traced.
  ops,
};

/// The last level set, else `WEFT_LOG` ("off" or "ops"), else off.
void set_log_level(LogLevel level);

}  // namespace weft
