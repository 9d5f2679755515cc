// Teaches a BERT model, such as all-MiniLM-L6-v2, to tell praise from complaint, and writes
// out/reviews.safetensors: finetune_bert FOLDER
//
// The test's sentences share no subject and no verdict with those that it trains on.

#include <weft/models.h>
#include <weft/weft.h>

#include <cstdio>
#include <filesystem>

using namespace weft;

namespace {

using Words = std::vector<std::string>;

struct Reviews {
  models::TokenBatch tokens;
  Tensor labels;
};

/// Each subject with each verdict. The verdicts take turns: complaint, praise.
Reviews write_reviews(const models::Tokenizer& tokenizer, const Words& subjects,
                      const Words& verdicts) {
  Words texts;
  for (const std::string& subject : subjects) {
    for (const std::string& verdict : verdicts) texts.push_back(subject + " was " + verdict + ".");
  }
  return {models::encode_batch(tokenizer, texts), arange(texts.size()) & 1};
}

void train(const models::BertClassifier& net, const Reviews& reviews) {
  // Smaller steps keep the encoder from forgetting what it knows.
  optim::AdamW adamw(net, {.lr = 1e-3}, {.groups = {{.variables = net.bert, .lr_scale = 0.05}}});
  const auto step = compile([&](const Tensor& ids, const Tensor& mask, const Tensor& labels) {
    return adamw.minimize([&] { return cross_entropy(net({ids, mask}, nn::train), labels); });
  });
  const data::Batches batches({reviews.tokens.ids, *reviews.tokens.mask, reviews.labels},
                              {.batch_size = 16, .shuffle = true});
  for (int epoch = 1; epoch <= 4; ++epoch) {
    Tensor loss;
    for (auto [ids, mask, labels] : batches) loss = step(ids, mask, labels);
    std::printf("epoch %d: loss %.3f\n", epoch, loss.item<double>());
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw Error("usage: finetune_bert FOLDER");
  const models::BertClassifier net(argv[1], {.classes = 2});
  const models::Tokenizer tokenizer(argv[1]);
  const Reviews seen = write_reviews(
      tokenizer, {"The film", "Our dinner", "This book", "The hotel", "My flight", "The concert"},
      {"awful", "great", "a waste of money", "a real treat", "dull", "lovely", "a mess", "superb"});
  const Reviews unseen = write_reviews(
      tokenizer, {"The museum", "Their service", "That game", "His lecture"},
      {"terrible", "wonderful", "a letdown", "a delight", "tedious", "excellent", "poor", "fun"});
  const auto print_accuracy = [&](const char* when) {
    std::printf("accuracy on unseen reviews %s: %.1f %%\n", when,
                100 * accuracy(net(unseen.tokens, nn::eval), unseen.labels).item<double>());
  };

  print_accuracy("before");
  train(net, seen);
  print_accuracy("after");
  std::filesystem::create_directories("out");
  save("out/reviews.safetensors", net);
  std::printf("wrote out/reviews.safetensors\n");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
