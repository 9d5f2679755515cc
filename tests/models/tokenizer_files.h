#pragma once

// A small tokenizer.json of each kind.

#include <string>

namespace weft::models {

inline const std::string kByteLevel = R"({
  "added_tokens": [{"content": "<|end|>", "special": true}],
  "normalizer": {"type": "NFC"},
  "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
    {"type": "Digits", "individual_digits": true}, {"type": "ByteLevel", "add_prefix_space": false}]},
  "decoder": {"type": "ByteLevel"},
  "model": {"type": "BPE", "dropout": null, "ignore_merges": false,
    "merges": ["b c", "a b", "a a", "Ġ Ġ", "Ġ a", "1 1", "aa aa"],
    "vocab": {"a": 0, "b": 1, "c": 2, "Ġ": 3, "bc": 4, "ab": 5, "aa": 6, "ĠĠ": 7, "Ġa": 8, "1": 9,
              "11": 10, "aaaa": 11, "Ã": 12, "©": 13, "abc": 14, "â": 15, "Ĥ": 16, "¬": 17}}})";

inline const std::string kSpaceNormalizer = R"("normalizer": {"type": "Sequence", "normalizers": [
    {"type": "Prepend", "prepend": "▁"},
    {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]})";
inline const std::string kSentencePiece = "{" + kSpaceNormalizer + R"(,
  "added_tokens": [{"content": "<s>", "special": true}],
  "post_processor": {"type": "TemplateProcessing", "special_tokens": {"<s>": {"ids": [1]}},
    "single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
    "pair": [{"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 1}}]},
  "decoder": {"type": "Sequence", "decoders": [
    {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"},
    {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]},
  "model": {"type": "BPE", "unk_token": "<unk>", "fuse_unk": true, "byte_fallback": true,
    "vocab": {"<unk>": 0, "<s>": 1, "<0xC3>": 2, "<0xA9>": 3, "▁": 4, "a": 5, "b": 6, "▁a": 7,
              "b▁a": 8},
    "merges": [["▁", "a"], ["b", "▁a"]]}})";

inline const std::string kWordPiece = R"({
  "truncation": {"max_length": 3},
  "added_tokens": [{"content": "[CLS]", "special": true}, {"content": "[SEP]", "special": true}],
  "normalizer": {"type": "BertNormalizer", "strip_accents": null, "lowercase": true},
  "pre_tokenizer": {"type": "BertPreTokenizer"},
  "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
  "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
  "model": {"unk_token": "?", "continuing_subword_prefix": "##", "max_input_chars_per_word": 6,
    "vocab": {"?": 0, "[CLS]": 1, "[SEP]": 2, "ca": 3, "caf": 4, "##e": 5, "##fe": 6, ",": 7,
              "中": 8, "$": 9}}})";

}  // namespace weft::models
