#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plan/kernel.h"

namespace weft::plan {

inline constexpr int kNoStorage = -1;

/// A run of memory that kernels read and write.
struct Storage {
  enum class Place : std::uint8_t {
    /// The caller's: `position` counts through the function's inputs and then its outputs.
    external,
    /// At byte `position` of the arena.
    arena,
    /// One slice's rows only, at byte `position` of the memory of the thread that has the slice.
    thread,
  };

  /// 0 for an external that is not row-major, since nothing may be assumed of its rows.
  std::int64_t bytes;
  Place place = Place::arena;
  std::int64_t position = 0;
  /// For an output: the input that the caller may give the same memory.
  int donor = kNoStorage;

  bool is_external() const { return place == Place::external; }
};

/// Kernels that run between two barriers. In a wave they are independent, and threads share their
/// tasks. In a region one thread takes a slice of the batch through all of them in turn.
struct Step {
  std::vector<Kernel> kernels;
  std::int64_t batch = 0;
  std::int64_t slices = 0;

  bool is_region() const { return slices > 0; }
  /// Slices differ by one row at most.
  std::int64_t first_row(std::int64_t slice) const { return batch * slice / slices; }
};

/// An input or output as the caller passes it.
struct Parameter {
  DType dtype;
  Layout layout;
};

struct Plan {
  std::vector<Parameter> inputs, outputs;
  /// The function's inputs come first.
  std::vector<Storage> storages;
  std::vector<Step> steps;
  std::int64_t arena_bytes = 0;
  std::int64_t thread_bytes = 0;
};

/// A region's kernel as a slice with this many rows sees it.
Kernel with_rows(Kernel kernel, std::int64_t rows);

std::string to_string(const Plan& plan);
std::string to_json(const Plan& plan);
std::string to_dot(const Plan& plan);
/// Its kind, and the operations of its program.
std::string title_of(const Kernel& kernel);
/// Its title, and the type of its result.
std::string profile_name(const Kernel& kernel);

}  // namespace weft::plan
