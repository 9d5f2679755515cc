#pragma once

#include <weft/mode.h>
#include <weft/models/layers.h>
#include <weft/models/token_batch.h>

namespace weft::models {

/// BERT's encoder, from a folder with any head or none.
struct Bert {
  struct Layer {
    Dense query, key, value, attention_output;
    LayerNorm attention_norm;
    Dense up, down;
    LayerNorm mlp_norm;
    WEFT_FIELDS(query, key, value, attention_output, attention_norm, up, down, mlp_norm)
  };
  struct Settings {
    std::int64_t width, heads, positions;
    Activation activation;
    double eps, dropout, attention_dropout;
  };

  explicit Bert(const std::string& folder);
  explicit Bert(Checkpoint&& checkpoint);
  /// The last hidden states: [batch, length, width].
  Tensor operator()(const TokenBatch& tokens, nn::Mode mode) const;

  Settings settings;
  Dense word_embeddings, position_embeddings, type_embeddings;
  LayerNorm embedding_norm;
  std::vector<Layer> layers;
  WEFT_FIELDS(word_embeddings, position_embeddings, type_embeddings, embedding_norm, layers)
};

/// Classifies texts, or pairs of them, by the state of their first token.
struct BertClassifier {
  explicit BertClassifier(const std::string& folder, const HeadOptions& options = {});
  /// Logits [batch, classes].
  Tensor operator()(const TokenBatch& tokens, nn::Mode mode) const;

  Head classifier;
  Dense pooler;
  double dropout;
  Bert bert;
  WEFT_FIELDS(bert, pooler, classifier)

 private:
  BertClassifier(Checkpoint&& checkpoint, const HeadOptions& options);
};

}  // namespace weft::models
