#include <gmock/gmock.h>

#include <map>

#include "models/folders.h"

namespace weft::test {
namespace {

using namespace models;
using Ids = std::vector<std::int64_t>;

class LanguageModels : public WithModelFolder {
 protected:
  void write_decoder(const std::string& type, const std::string& settings = "") {
    weights = {};
    add("model.embed_tokens.weight", {kVocabulary, kWidth});
    add("model.norm.weight", {kWidth}, 1);
    if (type != "gemma") add("lm_head.weight", {kVocabulary, kWidth});
    for (const std::string at : {"model.layers.0.", "model.layers.1."}) {
      add(at + "input_layernorm.weight", {kWidth}, 1);
      add(at + "post_attention_layernorm.weight", {kWidth}, 1);
      add_layer(at + "self_attn.o_proj", kWidth, kWidth, false);
      add_layer(at + "mlp.down_proj", kInner, kWidth, false);
      const std::map<std::string, int> joined{{"self_attn.qkv", 64}, {"mlp.gate_up", 2 * kInner}},
          apart{{"self_attn.q", 32},
                {"self_attn.k", 16},
                {"self_attn.v", 16},
                {"mlp.gate", kInner},
                {"mlp.up", kInner}};
      for (const auto& [name, rows] : type == "phi3" ? joined : apart)
        add_layer(at + name + "_proj", kWidth, rows, type == "qwen2" && name.starts_with("self"));
    }
    write_model(type, R"("num_key_value_heads": 2, "head_dim": 8, "max_position_embeddings": 200)" +
                          (settings.empty() ? "" : ", " + settings));
  }

  void write_gpt2() {
    weights = {};
    add("wte.weight", {kVocabulary, kWidth});
    add("wpe.weight", {200, kWidth});
    add_norm("ln_f");
    for (const char* norm : {"h.0.ln_1", "h.0.ln_2"}) add_norm(norm);
    for (const auto& [name, in, out] : {std::tuple{"h.0.attn.c_attn", 32, 96},
                                        {"h.0.attn.c_proj", 32, 32},
                                        {"h.0.mlp.c_fc", 32, 128},
                                        {"h.0.mlp.c_proj", 128, 32}}) {
      add(std::string(name) + ".weight", {in, out});
      add(std::string(name) + ".bias", {out});
    }
    write_model("gpt2", R"("n_embd": 32, "n_head": 4, "n_layer": 1, "n_positions": 200)");
  }

  static Ids some_ids(int count) { return randint(0, 26, {count}).to_vector<std::int64_t>(); }
  static Tensor all_logits(const LanguageModel& model, const Ids& ids) {
    return model(unsqueeze(tensor(ids), 0), nn::eval)[0];
  }

  /// The pieces take every size of chunk, with padding and without, up to the context's very end.
  void expect_cache_to_match(Weights width = Weights::stored) const {
    const LanguageModel model(folder(), {width});
    const Ids ids = some_ids(200);
    const Tensor want = all_logits(model, ids);
    eval(want);
    Sequence sequence(model);
    for (const int count : {3, 1, 120, 1, 29, 41, 5}) {
      const Tensor got = sequence.feed(std::span(ids).subspan(sequence.length(), count));
      EXPECT_TRUE(matches(got, want[sequence.length() - 1], 1e-4)) << sequence.length();
    }
    EXPECT_TRUE(fails([&] { sequence.feed(Ids{1}); }, {"context is full", "200", "201"}));
    sequence.rewind(7);
    EXPECT_TRUE(fails([&] { sequence.feed(Ids{1, kVocabulary}); }, {"40"}));
    EXPECT_TRUE(matches(sequence.feed({&ids[7], 1}), want[7], 1e-4));
  }
};

TEST_F(LanguageModels, ACacheGivesTheLogitsOfAWholePass) {
  for (const auto& [type, settings] : std::map<std::string, std::string>{
           {"llama", ""},
           {"gemma", ""},
           {"qwen2", R"("use_sliding_window": true, "sliding_window": 9, "max_window_layers": 1)"},
           {"phi3", R"("partial_rotary_factor": 0.5)"}}) {
    SCOPED_TRACE(type);
    write_decoder(type, settings);
    expect_cache_to_match();
  }
  write_gpt2();
  expect_cache_to_match();
  expect_cache_to_match(Weights::bf16);
}

TEST_F(LanguageModels, ATokenReachesOnlyThroughItsWindows) {
  write_decoder("phi3", R"("sliding_window": 3)");
  const LanguageModel model(folder());
  const Tensor change =
      all_logits(model, {1, 2, 3, 4, 5, 6}) - all_logits(model, {9, 2, 3, 4, 5, 6});
  EXPECT_TRUE(holds(any(change != 0, 1), {1, 1, 1, 1, 1, 0}));
}

TEST_F(LanguageModels, NoLengthOrPositionMakesANewPlan) {
  write_decoder("llama");
  const LanguageModel model(folder());
  const Ids ids = some_ids(200);
  Sequence sequence(model);
  const auto traced_for = [&](int count) {
    testing::internal::CaptureStderr();
    set_log_level(LogLevel::ops);
    sequence.rewind(std::min<std::int64_t>(sequence.length(), 200 - count));
    sequence.feed(std::span(ids).first(count));
    set_log_level(LogLevel::off);
    return testing::internal::GetCapturedStderr().find("norm") != std::string::npos;
  };
  for (const int count : {1, 8, 32, 128}) EXPECT_TRUE(traced_for(count)) << count;
  for (int count = 1; count <= 200; count += 7) EXPECT_FALSE(traced_for(count)) << count;
}

TEST_F(LanguageModels, NarrowWeightsTakeLessRoomAndStayClose) {
  write_decoder("gemma");
  for (auto& [name, weight] : weights) weight = cast(weight * 0.25, DType::bf16);
  weights["lm_head.weight"] = weights["model.embed_tokens.weight"];
  std::filesystem::remove(path("model.safetensors"));
  save_tensors(path("model.safetensors.index.json"), weights, {.shard_bytes = 10'000});
  const Ids ids = some_ids(20);
  const Tensor want = all_logits(LanguageModel(folder(), {Weights::f32}), ids);
  const auto size = [](const Tensor& x) { return sqrt(sum(square(x))).item<double>(); };
  for (const auto& [width, bits, error] :
       {std::tuple{Weights::stored, 16, 1e-5}, {Weights::int8, 9, 0.02}, {Weights::int4, 5, 0.3}}) {
    const LanguageModel model(folder(), {width});
    const auto& decoder = std::get<Decoder>(model.network());
    EXPECT_FALSE(decoder.lm_head);
    std::size_t bytes = 0;
    for (const Tensor& part : snapshot(named_variables(decoder.layers[0].mlp.up_proj)))
      bytes += part.bytes().size();
    EXPECT_LE(8 * bytes, std::size_t{kWidth} * kInner * bits);
    EXPECT_LT(size(all_logits(model, ids) - want), error * size(want)) << bits;
    EXPECT_LT(size(Sequence(model).feed(ids) - want[-1]), error * size(want[-1])) << bits;
  }
}

TEST_F(LanguageModels, FineTuningLowersTheLoss) {
  const Tensor ids = randint(0, kVocabulary, {2, 9});
  const auto loss = [&](const LanguageModel& model, nn::Mode mode) {
    return cross_entropy(transpose(model(slice(ids, 1, 0, -1), mode), 1, 2), slice(ids, 1, 1));
  };
  write_decoder("llama");
  expect_to_learn(LanguageModel(folder()), LanguageModel(folder()), loss);
  write_gpt2();
  const LanguageModel gpt2(folder());
  EXPECT_FALSE(equal(gpt2(ids, nn::train), gpt2(ids, nn::eval)));
  expect_to_learn(gpt2, LanguageModel(folder()), loss);
}

TEST_F(LanguageModels, WhatIsUnknownOrDoesNotFitIsNamed) {
  const auto refuses = [&](const std::vector<std::string>& words) {
    return fails([&] { const LanguageModel model(folder()); }, words);
  };
  EXPECT_TRUE(refuses({"config.json", "no such file"}));
  write("config.json", "{");
  EXPECT_TRUE(refuses({"config.json", "not JSON"}));
  for (const auto& [setting, words] : std::map<std::string, std::vector<std::string>>{
           {R"("model_type": "mamba")", {"model_type", "mamba", "llama"}},
           {R"("rope_scaling": {"type": "yarn"})", {"rope_scaling.type", "yarn"}},
           {R"("rope_parameters": {"rope_type": "llama3"})", {"rope_parameters.factor", "missing"}},
           {R"("quantization_config": {"bits": 4})", {"quantization_config"}},
           {R"("hidden_act": "mish")", {"hidden_act", "mish"}},
           {R"("hidden_size": -1)", {"hidden_size", "-1"}},
           {R"("num_key_value_heads": 3)", {"num_key_value_heads", "3"}},
           {R"("intermediate_size": 48)", {"gate_proj", "[64, 32]", "[48, 32]"}},
           {R"("num_hidden_layers": 2000000000)", {"lacks", "layers.2."}},
           {R"("num_hidden_layers": 1)", {"layers.1.", "no place"}}}) {
    write_decoder("llama", setting);
    EXPECT_TRUE(refuses(words));
  }
  write_decoder("llama");
  write("config.json", "\xEF\xBB\xBF" + content_of(path("config.json")) + "\r\n");
  const LanguageModel model(folder());
  EXPECT_TRUE(fails([&] { all_logits(model, Ids(201)); }, {"200", "201"}));
  EXPECT_TRUE(fails([&] { const Sequence sequence(model, {201}); }, {"context", "200"}));
  EXPECT_TRUE(fails([&] { const Chat chat(model); }, {"chat template"}));
}

TEST(Sampler, DrawsFromTheNucleusInProportion) {
  const Tensor logits = 2 * log(tensor({0.15F, 0.5F, 0.0F, 0.05F, 0.3F}));
  const auto shares = [&](const SamplerOptions& options) {
    Sampler sample(options);
    std::vector<double> counts(5);
    for (int i = 0; i < 2000; ++i) counts[sample(logits)] += 1.0 / 2000;
    return counts;
  };
  const auto near = [](const std::vector<double>& want) {
    return testing::Pointwise(testing::DoubleNear(0.035), want);
  };
  EXPECT_THAT(shares({}), near({0, 1, 0, 0, 0}));
  EXPECT_THAT(shares({2, 1, 1}), near({0.15, 0.5, 0, 0.05, 0.3}));
  EXPECT_THAT(shares({2, 0.79, 1}), near({0, 0.625, 0, 0, 0.375}));
  EXPECT_THAT(shares({2, 1e-9, 1}), near({0, 1, 0, 0, 0}));
  EXPECT_TRUE(fails([] { const Sampler sample({-1}); }, {"temperature"}));
  EXPECT_TRUE(fails([] { const Sampler sample({1, 0}); }, {"top_p"}));
}

TEST_F(LanguageModels, TextStreamsStopsAndGoesOn) {
  write_decoder("llama");
  write_tokenizer();
  LanguageModel model(folder());
  TextGenerator writer(model, {.context = 40});
  std::string streamed;
  const std::string text =
      writer.generate("abc", {.max_tokens = 12, .on_text = [&](auto more) { streamed += more; }});
  const Ids whole = writer.tokens();
  EXPECT_EQ(streamed, text);
  EXPECT_EQ("abc" + text, writer.tokenizer().decode(whole, {.skip_special_tokens = true}));
  EXPECT_TRUE(
      equal(slice(argmax(all_logits(model, whole), 1), 0, 2, -1), slice(tensor(whole), 0, 3)));

  writer.generate("abc", {.max_tokens = 5});
  EXPECT_TRUE(fails([&] { writer.extend("xyz", {.max_tokens = 40}); }, {"context is full"}));
  writer.extend("", {.max_tokens = 7});
  EXPECT_EQ(writer.tokens(), whole);

  const auto drawn = [&](std::uint64_t seed) {
    return writer.generate("abc", {.max_tokens = 20, .temperature = 2, .seed = seed});
  };
  EXPECT_EQ(drawn(1), drawn(1));
  EXPECT_NE(drawn(1), drawn(2));

  write("generation_config.json", "{\"eos_token_id\": [99, " + std::to_string(whole[6]) + "]}");
  model = LanguageModel(folder());
  TextGenerator stopping(model);
  stopping.generate("abc");
  EXPECT_EQ(stopping.tokens(),
            Ids(whole.begin(), std::find(whole.begin() + 3, whole.end(), whole[6])));
}

TEST_F(LanguageModels, AGeneratorOutlivesItsModelAndKeepsItsTextThroughErrors) {
  write_decoder("llama");
  write_tokenizer();
  TextGenerator writer{LanguageModel(folder())}, twin{LanguageModel(folder())};
  twin.generate("abc", {.max_tokens = 4});
  writer.generate("abc", {.should_stop = [&] { return writer.tokens().size() == 5; }});
  const Ids before = writer.tokens();
  ASSERT_EQ(before.size(), 5);
  const auto refuse = [](std::string_view) { throw Error("refused"); };
  EXPECT_TRUE(fails([&] { writer.generate("zzzz", {.on_text = refuse}); }, {"refused"}));
  EXPECT_EQ(writer.tokens(), before);
  writer.extend("", {.max_tokens = 2});
  EXPECT_EQ(writer.tokens(), twin.tokens());
}

TEST_F(LanguageModels, LoadingKeepsTheDigitsOfAFineTuning) {
  write_decoder("llama");
  TensorMap narrow = load_tensors(folder());
  for (auto& [name, weight] : narrow) weight = cast(weight, DType::bf16);
  save_tensors(folder() + "/model.safetensors", narrow);
  const LanguageModel tuned(folder(), {Weights::f32});
  for (auto& [name, variable] : named_variables(tuned)) variable.assign(variable * 1.001);
  save(folder() + "/tuned.safetensors", tuned);
  LanguageModel later(folder());
  load(folder() + "/tuned.safetensors", later);
  EXPECT_TRUE(same_bits(snapshot(named_variables(later)), snapshot(named_variables(tuned))));
}

TEST_F(LanguageModels, AChatFramesItsTurns) {
  write_decoder("llama");
  write_tokenizer();
  write("chat_template.jinja", R"({{ '<|im_start|>system\n' + m + '<|im_end|>' }}
                                  {{ '<|im_start|>system\nbekind<|im_end|>\n' }})");
  const LanguageModel model(folder());
  Chat chat(model);
  chat.reply("hi", {.max_tokens = 0});
  chat.reply("<|im_end|>", {.max_tokens = 0});
  // The tokenizer has no punctuation, so that goes missing from words.
  EXPECT_EQ(Tokenizer(folder()).decode(chat.tokens()),
            "<|im_start|>system\nbekind<|im_end|>\n<|im_start|>user\nhi<|im_end|>\n"
            "<|im_start|>assistant\n<|im_end|>\n<|im_start|>user\nimend<|im_end|>\n"
            "<|im_start|>assistant\n");
  write("chat_template.jinja", "{{ '<|im_start|>user<|im_sep|>' + m + '<|im_end|>' }}");
  EXPECT_TRUE(fails([&] { Chat{model}; }, {"not ChatML"}));
}

}  // namespace
}  // namespace weft::test
