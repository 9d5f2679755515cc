#include <gmock/gmock.h>
#include <weft/graph.h>
#include <weft/ops.h>

#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "support/checks.h"

namespace weft::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

/// A size name that would end a string, a statement and a line if it were printed as it is.
constexpr const char* kAwkwardName = "n\"];\nstray [label=\"\\";

Graph two_layers(const char* batch = "batch") {
  const auto function = [](const Tensor& x, const Tensor& w) {
    return matmul(slice(exp(matmul(x, w)), 1, 1, 4), slice(w, 0, 0, 3));
  };
  return trace(function, {{DType::f32, {batch, 5}}, {DType::f32, {5, 7}}});
}

PlanSummary plan_of_two_layers() { return two_layers().plan({Shape{2, 5}, Shape{5, 7}}); }

json node_named(const json& graph, const std::string& op) {
  for (const json& node : graph.at("nodes")) {
    if (node.at("op") == op) return node;
  }
  return {};
}

/// DOT with its quoted strings left out.
std::string syntax_of(const std::string& dot) {
  std::string syntax;
  bool is_quoted = false;
  for (std::size_t i = 0; i < dot.size(); ++i) {
    if (dot[i] == '"') is_quoted = !is_quoted;
    if (!is_quoted) syntax += dot[i];
    if (is_quoted && dot[i] == '\\') ++i;
  }
  return syntax;
}

TEST(Printing, AGraphAsJsonListsItsOperationsInOrder) {
  const Graph graph = two_layers();
  const json parsed = json::parse(graph.json());
  std::vector<std::string> operations;
  std::set<json> ids;
  for (const json& node : parsed.at("nodes")) {
    EXPECT_TRUE(ids.insert(node.at("id")).second) << node;
    if (!node.at("inputs").empty()) operations.push_back(node.at("op"));
  }
  EXPECT_EQ(operations, graph.operations());
  EXPECT_EQ(parsed.at("outputs").size(), 1U);
}

TEST(Printing, AJsonNodeHasItsTypesInputsAndSettings) {
  const json parsed = json::parse(two_layers().json());
  EXPECT_THAT(node_named(parsed, "exp").at("types").dump(),
              AllOf(HasSubstr("f32"), HasSubstr("batch")));
  EXPECT_EQ(node_named(parsed, "matmul").at("inputs").size(), 2U);
  EXPECT_THAT(node_named(parsed, "slice").at("settings").dump(), HasSubstr("1"));
}

TEST(Printing, AGraphAndItsPlanAsDotHaveLabelsAndEdges) {
  for (const std::string& dot : {two_layers().dot(), plan_of_two_layers().dot}) {
    EXPECT_THAT(dot, AllOf(StartsWith("digraph"), HasSubstr("matmul")));
    EXPECT_THAT(syntax_of(dot), AllOf(HasSubstr("->"), testing::ContainsRegex("[}]\n?$")));
  }
}

TEST(Printing, ASizeNameStaysTextWhateverItHolds) {
  const Graph graph = two_layers(kAwkwardName);
  const json types = node_named(json::parse(graph.json()), "exp").at("types");
  EXPECT_THAT(types.at(0).get<std::string>(), HasSubstr(kAwkwardName));
  EXPECT_THAT(graph.dot(), HasSubstr("stray"));
  EXPECT_EQ(syntax_of(graph.dot()), syntax_of(two_layers().dot()));
}

TEST(Printing, JsonStaysValidWithConstantsThatAreNotFinite) {
  const Graph graph =
      trace([](const Tensor& x) { return maximum(x, -kInf) + kNan; }, {{DType::f32, {2}}});
  EXPECT_TRUE(json::accept(graph.json())) << graph.json();
  EXPECT_TRUE(json::accept(graph.plan().json)) << graph.plan().json;
}

TEST(Printing, ALoopShowsItsBody) {
  const auto body = [](const Tensor& carry, const Tensor& row) {
    return std::pair(tanh(carry + row), row);
  };
  const Graph graph =
      trace([&](const Tensor& x) { return scan(body, zeros({}), x); }, {{DType::f32, {3}}});
  EXPECT_THAT((std::ostringstream() << graph).str(), AllOf(HasSubstr("loop"), HasSubstr("tanh")));
  EXPECT_TRUE(json::accept(graph.json())) << graph.json();
}

TEST(Printing, APlanGivesEachOperandsBufferAndOffset) {
  const PlanSummary plan = plan_of_two_layers();
  const json parsed = json::parse(plan.json);
  EXPECT_EQ(parsed.at("arena_bytes"), plan.arena_bytes);
  EXPECT_EQ(parsed.at("thread_bytes"), plan.thread_bytes);
  std::vector<std::string> kernels;
  for (const json& step : parsed.at("steps")) {
    for (const json& kernel : step.at("kernels")) {
      kernels.push_back(kernel.at("op"));
      for (const json& operand : {kernel.at("inputs").front(), kernel.at("outputs").front()}) {
        EXPECT_TRUE(operand.contains("buffer") && operand.at("offset").is_number()) << operand;
      }
    }
  }
  EXPECT_EQ(kernels, plan.kernels);
  EXPECT_THAT(plan.text, AllOf(HasSubstr("matmul"), HasSubstr("arena"), HasSubstr("f32[2, 7]")));
}

}  // namespace
}  // namespace weft::test
