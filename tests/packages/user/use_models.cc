// Links the tokenizer with its libraries, and catches an error from across weft::models.

#include <weft/error.h>
#include <weft/models/sentences.h>

int main() try {
  const weft::models::SentenceEncoder encoder("no such folder");
  return 1;
} catch (const weft::Error& error) {
  return std::string(error.what()).starts_with("no such folder") ? 0 : 1;
}
