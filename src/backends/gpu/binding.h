#pragma once

#include "backends/gpu/batch.h"
#include "backends/gpu/resident.h"

namespace weft::gpu {

/// What a plan's calls must know of its inputs and outputs.
struct Signature {
  struct Parameter : plan::Parameter {
    /// From the first element to the lowest, and from there to the end of the highest, in bytes.
    std::int64_t lowest = 0, extent = 0;
    /// An input that nothing reads need not come to the device.
    bool is_read = false;
    /// The input that this output replaces.
    int donor = plan::kNoStorage;
    /// For an input so small that it can travel in the table, if it is the caller's: which word.
    int word = -1;
  };

  explicit Signature(const plan::Plan& plan);

  std::vector<Parameter> parameters;
  std::size_t inputs;
  /// Those at the start of the table that are kept for inputs.
  int input_words = 0;
  bool writes_variables = false;
};

/// Gives one call's externals their places on the device.
class Binding {
 public:
  Binding(Device& device, const Signature& signature, const Script& script,
          std::span<const External> externals);

  /// The slots' values, once the table has this address.
  std::span<const std::uint64_t> slots_for(Address table);
  /// How the table starts.
  const std::vector<std::uint64_t>& input_words() const { return input_words_; }

  /// Once all is queued: hands the outputs to their buffers, or waits and fills the caller's
  /// memory.
  void deliver();

 private:
  void bind_input(std::size_t i);
  void bind_output(std::size_t i);
  void copy_to_caller(std::size_t i) const;
  std::uint64_t& slot_of(std::size_t i) { return slots_[kFirstExternalSlot + i]; }

  Device& device_;
  const Signature& signature_;
  std::span<const External> externals_;
  std::vector<std::shared_ptr<Resident>> places_;
  DeviceBlock memory_;
  std::vector<std::uint64_t> slots_, input_words_;
  Doubt doubt_;
};

}  // namespace weft::gpu
