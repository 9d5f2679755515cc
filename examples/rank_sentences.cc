// Ranks sentences by how close their meaning is to a query's, with a model such as
// all-MiniLM-L6-v2: rank_sentences FOLDER [QUERY SENTENCE...]

#include <weft/models.h>
#include <weft/weft.h>

#include <cstdio>

using namespace weft;

int main(int argc, char** argv) try {
  if (argc < 2 || argc == 3) throw Error("usage: rank_sentences FOLDER [QUERY SENTENCE...]");
  std::vector<std::string> texts(argv + 2, argv + argc);
  if (texts.empty()) {
    texts = {"How do I make bread?", "The train to Lyon leaves at noon.",
             "Knead the dough, let it rise, and bake it for an hour.",
             "How do I make friends in a new city?", "This soup needs more salt."};
  }
  models::SentenceEncoder encoder(argv[1]);
  encoder.settings.normalizes = true;  // So that a dot product is a cosine.
  const Tensor vectors = encoder.encode(texts);
  const Tensor cosines = matmul(slice(vectors, 0, 1), vectors[0]);

  std::printf("%s\n", texts[0].c_str());
  for (const int i : argsort(-cosines).to_vector<int>())
    std::printf("%6.3f  %s\n", cosines[i].item<double>(), texts[i + 1].c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
