// Runs a pretrained model on the inputs in one file and writes its results to another, for
// crosscheck_models.py: export_models KIND FOLDER INPUTS RESULTS

#include <weft/models.h>
#include <weft/weft.h>

#include <iostream>

using namespace weft;
using namespace weft::models;

namespace {

using Ids = std::vector<std::int64_t>;

TensorMap run_language_model(const std::string& folder, const TensorMap& inputs) {
  const LanguageModel model(folder);
  Sequence sequence(model);
  const Tensor first = sequence.feed(inputs.at("ids").to_vector<std::int64_t>());
  Sampler greedy;
  Ids tokens{greedy(first)};
  while (std::ssize(tokens) < inputs.at("count").item<std::int64_t>())
    tokens.push_back(greedy(sequence.feed({&tokens.back(), 1})));
  return {{"logits", model(inputs.at("ids"), nn::eval)},
          {"cached logits", first},
          {"greedy tokens", tensor(tokens)}};
}

TensorMap run_chat(const std::string& folder, const TensorMap& inputs) {
  const LanguageModel model(folder);
  Chat chat(model);
  for (const char* turn : {"first", "second"}) {
    const std::vector<std::uint8_t> text = inputs.at(turn).to_vector<std::uint8_t>();
    chat.reply(std::string(text.begin(), text.end()),
               {.max_tokens = inputs.at("count").item<std::int64_t>()});
  }
  return {{"conversation", tensor(chat.tokens())}};
}

TokenBatch tokens_of(const TensorMap& inputs) {
  return {inputs.at("input_ids"), inputs.at("attention_mask"), inputs.at("token_type_ids")};
}

template <class Net>
TensorMap run_on_picture(const std::string& folder, const TensorMap& inputs) {
  return {{"pixels", ImageProcessor(folder)(inputs.at("picture"))},
          {"logits", Net(folder)(inputs.at("pixels"), nn::eval)}};
}

TensorMap run(const std::string& kind, const std::string& folder, const TensorMap& inputs) {
  if (kind == "language") return run_language_model(folder, inputs);
  if (kind == "chat") return run_chat(folder, inputs);
  if (kind == "vit") return run_on_picture<Vit>(folder, inputs);
  if (kind == "resnet") return run_on_picture<ResNet>(folder, inputs);
  if (kind == "states") return {{kind, Bert(folder)(tokens_of(inputs), nn::eval)}};
  if (kind == "classes") return {{kind, BertClassifier(folder)(tokens_of(inputs), nn::eval)}};
  if (kind == "sentences") return {{kind, SentenceEncoder(folder)(tokens_of(inputs), nn::eval)}};
  throw Error("unknown kind " + kind);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) throw Error("usage: export_models KIND FOLDER INPUTS RESULTS");
  save_tensors(argv[4], run(argv[1], argv[2], load_tensors(argv[3])));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
