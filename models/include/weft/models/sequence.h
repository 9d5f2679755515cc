#pragma once

#include <weft/models/language_model.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

namespace weft::models {

struct SequenceOptions {
  /// The most tokens that it can hold. By default 2048, or the model's limit if that is less.
  std::optional<std::int64_t> context = std::nullopt;
};

/// The tokens that a language model has read, as a cache of keys and values. Whatever it is fed, it
/// makes four plans at most. It shares the model's weights, as other sequences may too.
class Sequence {
 public:
  explicit Sequence(const LanguageModel& model, const SequenceOptions& options = {});
  Sequence(Sequence&&) noexcept;
  Sequence& operator=(Sequence&&) noexcept;
  ~Sequence();

  /// Reads on, and returns the logits [vocabulary] of the next token. An error changes nothing.
  Tensor feed(std::span<const std::int64_t> ids);
  /// Forgets all but the first `length` tokens.
  void rewind(std::int64_t length);

  std::int64_t length() const { return length_; }
  std::int64_t context() const { return context_; }
  std::int64_t cache_bytes() const;

 private:
  struct Steps;
  std::int64_t context_, length_ = 0;
  std::unique_ptr<Steps> steps_;
};

}  // namespace weft::models
