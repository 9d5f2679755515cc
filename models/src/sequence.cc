#include <fmt/core.h>
#include <weft/compile.h>
#include <weft/error.h>
#include <weft/models/sequence.h>
#include <weft/ops.h>

#include <algorithm>

namespace weft::models {
namespace {

using std::int64_t;

constexpr int64_t kUsualContext = 2048;
/// A step reads all the weights, which takes about as long as the arithmetic for this many tokens.
constexpr int64_t kFewTokens = 8;

int64_t context_for(const AttentionSizes& sizes, const SequenceOptions& options) {
  // Attention is quickest with no mask, which is worth a slightly shorter context.
  const bool ends_at_window = sizes.window && *sizes.window > kUsualContext / 2;
  const int64_t context = options.context.value_or(
      std::min({kUsualContext, sizes.positions, ends_at_window ? *sizes.window : kUsualContext}));
  if (context < 1 || context > sizes.positions)
    throw Error(fmt::format("the context must be from 1 to the model's {} tokens, not {}",
                            sizes.positions, context));
  return context;
}

/// How many tokens the next step takes, padding included. Each size has a plan.
int64_t chunk_size(int64_t waiting, int64_t room) {
  for (const int64_t size : {int64_t{128}, int64_t{32}, kFewTokens}) {
    const int64_t most_padding = std::max(size / 8, kFewTokens - 2);
    if (size <= room && size - waiting <= most_padding) return size;
  }
  return 1;
}

/// Takes ids [1, size] after `start` tokens, and gives the logits that follow the one at `last`.
struct Step {
  Tensor operator()(const Tensor& ids, const Tensor& start, const Tensor& last) const {
    const Tensor states = model->states(ids, {nn::eval, cache, start})[0];
    return model->logits(ids.size(1) == 1 ? states : slice_at(states, 0, last, 1))[0];
  }

  const LanguageModel* model;
  std::vector<LayerCache>* cache;
};

}  // namespace

struct Sequence::Steps {
  // Packed weights would be a second copy of the model.
  explicit Steps(const LanguageModel& source)
      : model(source.share()), run({&model, &cache}, {.prepares_weights = false}) {}

  LanguageModel model;
  std::vector<LayerCache> cache;
  Compiled<Step> run;
};

Sequence::Sequence(const LanguageModel& model, const SequenceOptions& options)
    : context_(context_for(model.sizes(), options)), steps_(std::make_unique<Steps>(model)) {
  const AttentionSizes& sizes = model.sizes();
  const Shape shape{1, sizes.key_heads, context_, sizes.head_size};
  for (int64_t i = 0; i < sizes.layers; ++i)
    steps_->cache.push_back({Variable(zeros(shape)), Variable(zeros(shape))});
}

Sequence::Sequence(Sequence&&) noexcept = default;
Sequence& Sequence::operator=(Sequence&&) noexcept = default;
Sequence::~Sequence() = default;

Tensor Sequence::feed(std::span<const int64_t> ids) {
  if (!steps_) throw Error("this sequence, or its generator, has been moved from");
  if (ids.empty()) throw Error("a language model needs at least one token to go on from");
  if (std::ssize(ids) > context_ - length_)
    throw Error(
        fmt::format("the context is full: it has room for {} tokens, and this would make {}",
                    context_, length_ + std::ssize(ids)));
  Tensor logits;
  int64_t start = length_;
  while (!ids.empty()) {
    // No token sees the padding after it, and later ones overwrite that.
    std::vector<int64_t> chunk(chunk_size(std::ssize(ids), context_ - start));
    const int64_t count = std::min(std::ssize(chunk), std::ssize(ids));
    std::copy_n(ids.begin(), count, chunk.begin());
    logits = steps_->run(MemoryView(chunk.data(), {1, chunk.size()}), start, count - 1);
    start += count;
    ids = ids.subspan(count);
  }
  length_ = start;
  return logits;
}

void Sequence::rewind(int64_t length) {
  if (length < 0 || length > length_)
    throw Error(fmt::format("cannot rewind a sequence of {} tokens to {}", length_, length));
  length_ = length;
}

int64_t Sequence::cache_bytes() const {
  const int64_t each = steps_->cache[0].keys.shape().numel().value() * int64_t{sizeof(float)};
  return 2 * each * std::ssize(steps_->cache);
}

}  // namespace weft::models
