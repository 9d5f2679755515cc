// Chats with a model such as SmolLM2-135M-Instruct, a line at a time: chat FOLDER [8|4]
//
// The number is how many bits each weight keeps. docs/models.md says how to get the folder.

#include <weft/models.h>
#include <weft/weft.h>

#include <iostream>

using namespace weft;
using namespace weft::models;

int main(int argc, char** argv) try {
  const std::string bits = argc == 3 ? argv[2] : "";
  if ((argc != 2 && bits != "8" && bits != "4") || argv[1][0] == '-')
    throw Error("usage: chat FOLDER [8|4]");
  const Weights weights = bits.empty()  ? Weights::stored
                          : bits == "8" ? Weights::int8
                                        : Weights::int4;
  const LanguageModel model(argv[1], {.weights = weights});
  Chat chat(model);

  const auto show = [](std::string_view text) { std::cout << text << std::flush; };
  for (std::string line; std::cout << "> " && std::getline(std::cin, line);) {
    if (line.ends_with('\r')) line.pop_back();
    chat.reply(line, {.temperature = 0.2, .top_p = 0.9, .on_text = show});
    std::cout << "\n\n";
  }
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
