#include "harness.h"
#include "machine.h"

int main(int argc, char** argv) {
  const auto measure = [](double seconds) -> bench::Json {
    return {{"peak_gflops", bench::peak_gflops(seconds)},
            {"memory_gb_per_second", bench::memory_gb_per_second(seconds)}};
  };
  return bench::run(
      argc, argv, "Measures the f32 peak and the memory bandwidth.", [](CLI::App&) {}, measure);
}
