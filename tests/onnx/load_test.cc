#include <filesystem>
#include <random>

#include "io/files.h"
#include "onnx/models.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

class OnnxLoading : public InScratchFolder {
 protected:
  /// Adds a weight of two floats that lie in another file.
  std::string model_with_data_at(const std::string& name, const std::string& location,
                                 const std::string& offset = "0") const {
    const proto::Model model{from_x_to_y({{"Add", {"x", "w"}, {"y"}}}, {{"w", zeros({2})}}),
                             {{"", 18}}};
    return write(name, serialize(model, [&](const Tensor&) {
                   return std::map<std::string, std::string>{{"location", location},
                                                             {"offset", offset}};
                 }));
  }

  /// 1 and 2.
  const std::string floats_ = "\0\0\x80\x3f\0\0\0\x40"s;
};

TEST_F(OnnxLoading, ListsEverythingThatIsMissing) {
  const proto::Graph graph = from_x_to_y({{"Frobnicate", {"x"}, {"a"}},
                                          {"Thing", {"a"}, {"b"}, {}, "vendor"},
                                          {"Cast", {"b"}, {"y"}, {{"to", integer(17)}}},
                                          {"Unneeded", {"x"}, {"z"}}});
  EXPECT_THROW(model_of(graph), OnnxUnsupported);
  EXPECT_TRUE(
      fails([&] { model_of(graph); }, {"lacks: Frobnicate, the dtype float8e4m3fn, vendor.Thing"}));
  EXPECT_TRUE(
      fails([] { model_of(from_x_to_y({{"Relu", {"x"}, {"y"}}}), 99); }, {"Relu of opset 99"}));
  const proto::Node grouped{"MatMulNBits", {"x", "x", "x", "", "x"}, {"y"}, {}, "com.microsoft"};
  EXPECT_TRUE(fails([&] { model_of(from_x_to_y({grouped})); }, {"MatMulNBits with g_idx"}));
}

TEST_F(OnnxLoading, SortsNodesAndRefusesBrokenGraphs) {
  EXPECT_TRUE(holds(y_of(floats({-2}), {{"Neg", {"a"}, {"y"}}, {"Abs", {"x"}, {"a"}}}), {-2}));
  EXPECT_TRUE(fails([] { model_of(from_x_to_y({{"Neg", {"a"}, {"y"}}, {"Abs", {"y"}, {"a"}}})); },
                    {"its own output"}));
  EXPECT_TRUE(
      fails([] { model_of(from_x_to_y({{"Neg", {"a"}, {"y"}}})); }, {"nothing gives", "\"a\""}));
  EXPECT_TRUE(fails([] { model_of(from_x_to_y({{"Neg", {"x"}, {"y"}}, {"Abs", {"x"}, {"y"}}})); },
                    {"two values", "\"y\""}));
}

TEST_F(OnnxLoading, SaysWhatAWrongFileIs) {
  save_tensors(path("weights"), {{"x", ones({1})}});
  for (const auto& [file, what] :
       {std::pair(write("a", "version https://git-lfs.github.com/spec/v1\noid sha256:00\n"),
                  "Git LFS"),
        {write("b", "\x80\x02}q"), "pickle"},
        {write("c", "PK\3\4....archive/data.pkl"), "pickle"},
        {write("d", "<!DOCTYPE html>"), "web page"},
        {write("e", ""), "empty"},
        {write("f", "hello, world"), "not an ONNX model"},
        {path("weights"), "only tensors"},
        {path("absent"), "No such file"}}) {
    const std::string& given = file;
    EXPECT_TRUE(fails([&] { load_onnx(given); }, {"load_onnx", file, what}));
  }
}

TEST_F(OnnxLoading, ACutOrDamagedFileIsAnErrorAndNothingWorse) {
  const std::string file = file_of(
      from_x_to_y({{"Conv", {"x", "w"}, {"y"}, {{"pads", Ints{1, 1}}}}}, {{"w", ones({1, 1, 2})}}));
  for (std::size_t length = 0; length < file.size(); ++length)
    EXPECT_THROW(load_bytes(file.substr(0, length)), Error) << length;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): tests are seeded.
  int refused = 0;
  for (int i = 0; i < 2000; ++i) {
    std::string damaged = file;
    damaged[random() % file.size()] = static_cast<char>(random());
    try {
      load_bytes(damaged)(ones({1, 1, 3}));
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST_F(OnnxLoading, RefusesDeepNesting) {
  proto::Graph graph = from_x_to_y({});
  for (int depth = 0; depth < 40; ++depth)
    graph = from_x_to_y({{"If", {"x"}, {"y"}, {{"then_branch", subgraph(graph)}}}});
  EXPECT_TRUE(fails([&] { model_of(graph); }, {"nested over 32"}));
}

TEST_F(OnnxLoading, ReadsExternalDataAtAnyOffsetAndKeepsNoHoldOnIt) {
  write("data", "abc" + floats_);
  const OnnxModel model = load_onnx(model_with_data_at("m.onnx", "./data", "3"));
  write("data", "short");
  EXPECT_TRUE(holds(model(zeros({2})), {1, 2}));
  EXPECT_TRUE(fails([&] { load_onnx(path("m.onnx")); }, {"\"w\"", "cut off"}));
  fs::remove(path("data"));
  EXPECT_TRUE(fails([&] { load_onnx(path("m.onnx")); }, {"needs \"./data\" beside it"}));
}

TEST_F(OnnxLoading, ExternalDataStaysInTheModelsFolder) {
  const std::string outside = write("outside", floats_);
  fs::create_directory(path("model"));
  fs::create_symlink(outside, path("model/link"));
  for (const std::string& location : {"../outside"s, "a/../../outside"s, outside, "link"s})
    EXPECT_TRUE(fails([&] { load_onnx(model_with_data_at("model/m.onnx", location)); },
                      {location, "outside its folder"}));
}

TEST_F(OnnxLoading, FollowsTheLinksOfAHuggingFaceCache) {
  fs::create_directories(path("blobs"));
  fs::create_directories(path("snapshots/0a1b/onnx"));
  model_with_data_at("blobs/11", "model.onnx_data");
  write("blobs/22", floats_);
  fs::create_symlink("../../../blobs/11", path("snapshots/0a1b/onnx/model.onnx"));
  fs::create_symlink("../../../blobs/22", path("snapshots/0a1b/onnx/model.onnx_data"));
  EXPECT_TRUE(holds(load_onnx(path("snapshots/0a1b/onnx/model.onnx"))(zeros({2})), {1, 2}));
}

}  // namespace
}  // namespace weft::test
