// tests/packages/user/c has a program in C itself.

#include <gmock/gmock.h>
#include <weft/c_api.h>

#include <cstring>
#include <thread>

#include "onnx/models.h"
#include "support/platform.h"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::HasSubstr;

template <class T>
std::vector<T> elements_of(const weft_tensor& tensor) {
  const auto* first = static_cast<const T*>(tensor.data);
  return {first, first + (tensor.bytes / sizeof(T))};
}

std::vector<std::int64_t> shape_of(const auto& port_or_tensor) {
  return {port_or_tensor.shape, port_or_tensor.shape + port_or_tensor.rank};
}

class CApi : public testing::Test {
 protected:
  ~CApi() override {
    weft_free_results(results);
    weft_free_model(model);
  }

  weft_status load(const proto::Graph& graph) {
    weft_free_model(model);
    const std::string file = file_of(graph);
    return weft_load_model_from_memory(file.data(), file.size(), &model, &error);
  }

  weft_status load_unary(const std::string& op, DType dtype = DType::f32) {
    return load(from_x_to_y({{op, {"x"}, {"y"}}}, {}, dtype));
  }

  weft_status run(const std::vector<weft_tensor>& inputs) {
    weft_free_results(results);
    return weft_run_model(model, inputs.data(), inputs.size(), &results, &error);
  }

  std::string refusal(weft_status status) const {
    return status == WEFT_ERROR ? error.message : "it was not refused";
  }

  const weft_model* model = nullptr;
  const weft_results* results = nullptr;
  weft_error error{};
};

TEST_F(CApi, ListsInputsAndOutputs) {
  ASSERT_EQ(load({{{"a", DType::i64, Shape{"batch", 3}}, {"b", DType::i64, Shape{}}},
                  {{"less", DType::boolean}},
                  {{"Less", {"a", "b"}, {"less"}}}}),
            WEFT_OK);
  ASSERT_EQ(model->input_count, 2);
  ASSERT_EQ(model->output_count, 1);
  EXPECT_STREQ(model->inputs[0].name, "a");
  EXPECT_EQ(model->inputs[0].dtype, WEFT_I64);
  EXPECT_THAT(shape_of(model->inputs[0]), ElementsAre(-1, 3));
  EXPECT_EQ(model->inputs[1].rank, 0);
  EXPECT_STREQ(model->outputs[0].name, "less");
  EXPECT_EQ(model->outputs[0].dtype, WEFT_BOOL);
  EXPECT_EQ(model->outputs[0].rank, -1);
}

TEST_F(CApi, EveryDtypeGoesInAndComesOut) {
  const std::map<weft_dtype, DType> dtypes{
      {WEFT_BOOL, DType::boolean}, {WEFT_U8, DType::u8},   {WEFT_U16, DType::u16},
      {WEFT_U32, DType::u32},      {WEFT_U64, DType::u64}, {WEFT_I8, DType::i8},
      {WEFT_I16, DType::i16},      {WEFT_I32, DType::i32}, {WEFT_I64, DType::i64},
      {WEFT_F16, DType::f16},      {WEFT_F32, DType::f32}, {WEFT_F64, DType::f64},
      {WEFT_BF16, DType::bf16}};
  for (const auto& [code, dtype] : dtypes) {
    const Tensor one = ones({}, dtype);
    ASSERT_EQ(load_unary("Identity", dtype), WEFT_OK) << error.message;
    ASSERT_EQ(run({{code, 0, nullptr, one.bytes().data(), size_of(dtype)}}), WEFT_OK) << dtype;
    EXPECT_EQ(results->tensors[0].dtype, code);
    EXPECT_THAT(elements_of<std::byte>(results->tensors[0]), ElementsAreArray(one.bytes()));
  }
}

TEST_F(CApi, AnOutputsShapeMayDependOnTheData) {
  ASSERT_EQ(load({{{"x", DType::f32}}, {{"y", DType::i64}}, {{"NonZero", {"x"}, {"y"}}}}), WEFT_OK);
  const float values[] = {0, 5, 0, 7};
  for (const std::int64_t count : {4, 2, 0}) {
    ASSERT_EQ(run({{WEFT_F32, 1, &count, values, static_cast<std::size_t>(count) * 4}}), WEFT_OK);
    EXPECT_THAT(shape_of(results->tensors[0]), ElementsAre(1, count / 2));
  }
}

TEST_F(CApi, ResultsOutliveTheInputsAndTheModel) {
  ASSERT_EQ(load_unary("Identity"), WEFT_OK);
  float value = 3;
  ASSERT_EQ(run({{WEFT_F32, 0, nullptr, &value, sizeof value}}), WEFT_OK);
  value = 4;
  weft_free_model(std::exchange(model, nullptr));
  EXPECT_THAT(elements_of<float>(results->tensors[0]), ElementsAre(3));
}

TEST_F(CApi, CopiesTheInputsThatItCannotBorrow) {
  ASSERT_EQ(load_unary("Not", DType::boolean), WEFT_OK);
  const std::uint8_t flags[] = {2, 0};
  const std::int64_t sizes[] = {2, 1, 1, 1, 1, 1, 1, 1, 1};
  ASSERT_EQ(run({{WEFT_BOOL, 1, sizes, flags, 2}}), WEFT_OK);
  EXPECT_THAT(elements_of<std::uint8_t>(results->tensors[0]), ElementsAre(0, 1));

  ASSERT_EQ(load_unary("Neg"), WEFT_OK);
  const float values[] = {1, 2};
  alignas(float) std::byte shifted[1 + sizeof values];
  std::memcpy(shifted + 1, values, sizeof values);
  for (const weft_tensor& input : {weft_tensor{WEFT_F32, 1, sizes, shifted + 1, sizeof values},
                                   weft_tensor{WEFT_F32, 9, sizes, values, sizeof values}}) {
    ASSERT_EQ(run({input}), WEFT_OK) << error.message;
    EXPECT_THAT(elements_of<float>(results->tensors[0]), ElementsAre(-1, -2));
  }
}

TEST_F(CApi, ThreadsShareAModel) {
  WEFT_NEEDS(kThreads);
  ASSERT_EQ(load_unary("Neg"), WEFT_OK);
  const auto negate = [&](float value) {
    for (int i = 0; i < 200; ++i) {
      const weft_tensor input{WEFT_F32, 0, nullptr, &value, sizeof value};
      const weft_results* own = nullptr;
      ASSERT_EQ(weft_run_model(model, &input, 1, &own, nullptr), WEFT_OK);
      EXPECT_THAT(elements_of<float>(own->tensors[0]), ElementsAre(-value));
      weft_free_results(own);
    }
  };
  const std::jthread other(negate, 1.0F);
  negate(2);
}

TEST_F(CApi, SaysWhyAModelCannotBeLoaded) {
  EXPECT_THAT(refusal(weft_load_model("absent.onnx", &model, &error)),
              HasSubstr("absent.onnx: No such file"));
  EXPECT_EQ(model, nullptr);
  EXPECT_EQ(refusal(weft_load_model(nullptr, &model, &error)), "path is NULL");
  EXPECT_EQ(refusal(weft_load_model("absent.onnx", nullptr, &error)), "model is NULL");
  EXPECT_EQ(refusal(weft_load_model_from_memory(nullptr, 9, &model, &error)), "data is NULL");
  EXPECT_EQ(weft_load_model_from_memory("not a model", 11, &model, nullptr), WEFT_ERROR);
  EXPECT_EQ(load_unary("Frobnicate"), WEFT_UNSUPPORTED);
  EXPECT_THAT(error.message, HasSubstr("Frobnicate"));
}

TEST_F(CApi, SaysWhatIsWrongWithAnInput) {
  EXPECT_EQ(refusal(run({})), "model is NULL");
  ASSERT_EQ(load_unary("Neg"), WEFT_OK);
  const float values[2] = {};
  const std::int64_t two = 2, negative = -1;
  EXPECT_THAT(refusal(run({})), HasSubstr("takes 1 inputs (\"x\"), but got 0"));
  EXPECT_THAT(refusal(run({{WEFT_I32, 1, &two, values, 8}})), HasSubstr("\"x\" must be f32"));
  EXPECT_EQ(refusal(run({{8, 1, &two, values, 8}})), "input 0: 8 is not a weft_dtype");
  EXPECT_EQ(refusal(run({{WEFT_F32, -1, &two, values, 8}})), "input 0: the rank is -1");
  EXPECT_EQ(refusal(run({{WEFT_F32, 1, nullptr, values, 8}})), "input 0: shape is NULL");
  EXPECT_EQ(refusal(run({{WEFT_F32, 1, &two, nullptr, 8}})), "input 0: data is NULL");
  EXPECT_THAT(refusal(run({{WEFT_F32, 1, &two, values, 4}})), HasSubstr("f32[2]"));
  EXPECT_THAT(refusal(run({{WEFT_F32, 1, &negative, values, 8}})), HasSubstr("[-1]"));
  EXPECT_EQ(results, nullptr);
  EXPECT_EQ(refusal(weft_run_model(model, nullptr, 1, &results, &error)), "inputs is NULL");
  EXPECT_EQ(refusal(weft_run_model(model, nullptr, 0, nullptr, &error)), "results is NULL");
}

TEST_F(CApi, ALongMessageIsCutBetweenCharacters) {
  for (std::string path : {"", "a"}) {
    while (path.size() < 2 * sizeof error.message) path += "é";
    const std::string message = refusal(weft_load_model(path.c_str(), &model, &error));
    EXPECT_GE(message.size(), sizeof error.message - 2);
    EXPECT_TRUE(message.ends_with("é"));
  }
}

TEST_F(CApi, SetsThreadsAndTheDevice) {
  const ScopedThreads threads(1);
  const ScopedDevice device({"cpu"});
  EXPECT_EQ(weft_set_num_threads(3, &error), WEFT_OK);
  EXPECT_EQ(num_threads(), 3);
  EXPECT_THAT(refusal(weft_set_num_threads(0, &error)), HasSubstr("0 is not from 1"));
  EXPECT_EQ(weft_set_default_device("reference", &error), WEFT_OK);
  EXPECT_EQ(default_device(), "reference");
  EXPECT_THAT(refusal(weft_set_default_device("abacus", &error)), HasSubstr("abacus"));
}

}  // namespace
}  // namespace weft::test
