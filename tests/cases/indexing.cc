// Reads and writes at indices, and selections whose shapes depend on data.

#include "cases/topics.h"

namespace weft::test {
namespace {

const Sizes kRank7{3, 1, 3, 2, 1, 3, 5};

// clang-format off

void add_reads(CaseTable& table) {
  table.add("take rows", "torch.index_select(x0, 0, x1)", {of({9, 19}), indices({14}, 0, 8)}, [](In x) { return take(x[0], x[1]); }).in(kAll).indexed_by(1, 0).views().ranks(1)
      .also({{6, 5}, {0}}).also({{6, 0}, {3}}).also({{50, 70}, {2000}}).timed({{32, 32}, {32}}, {{1024, 1024}, {1024}});
  table.add("take columns", "torch.index_select(x0, 1, x1)", {of({3, 5, 4}), indices({11}, 0, 4)}, [](In x) { return take(x[0], x[1], 1); }).indexed_by(1, 1).views().also({kMatrix, {41}}).timed({{32, 32}, {32}}, {{1024, 1024}, {1024}});
  table.add("take from the end", "x0[..., x1]", {of({6, 5}), indices({2, 7}, -5, 4)}, [](In x) { return take(x[0], x[1], -1); }).views().also({{6, 5}, {}}).also({{5}, kRank7});
  table.add("embedding", "F.embedding(x1, x0)", {of({9, 19}), indices({3, 5}, 0, 8)}, [](In x) { return embedding(x[0], x[1]); }).in(kFloats).indexed_by(1, 0).views().also({{6, 5}, {}}).also({{6, 5}, {0}});
  table.add("gather", "torch.gather(x0, 1, x1)", {of(kMatrix), indices({7, 19}, 0, 36)}, [](In x) { return gather(x[0], 1, x[1]); }).in(kAll).indexed_by(1, 1).views().empty().also({kMatrix, {4, 1}}).timed();
  table.add("gather first", "torch.gather(x0, 0, x1)", {of({5, 3, 19}), indices({5, 3, 19}, 0, 4)}, [](In x) { return gather(x[0], 0, x[1]); }).indexed_by(1, 0).views().ranks(1);
  table.add("gather from the end", "torch.gather(x0, -1, x1 % 37)", {of(kMatrix), indices({7, 50}, -37, 36)}, [](In x) { return gather(x[0], -1, x[1]); });
}

void add_writes(CaseTable& table) {
  table.add("scatter", "torch.scatter(x0, 1, x1, x2)", {of(kMatrix), distinct(indices({7, 19}, 0, 36)), of({7, 19})}, [](In x) { return scatter(x[0], 1, x[1], x[2]); }).in(kAll).indexed_by(1, 1).empty()
      .also({kMatrix, {4, 1}, {4, 1}}).timed({{32, 32}, {32, 16}, {32, 16}}, {{1024, 1024}, {1024, 512}, {1024, 512}});
  table.add("scatter with repeats", "scatter_last_wins(x0, x1 % 5, x2)", {of({7, 5}), indices({7, 5}, -5, 4), of({7, 5})}, [](In x) { return scatter(x[0], -1, x[1], x[2]); }).views().ranks(1);
  table.add("scatter a number", "torch.scatter(x0, 0, x1, 3)", {of(kMatrix), indices({3, 37}, 0, 6)}, [](In x) { return scatter(x[0], 0, x[1], 3); }).in(kNumbers);
  table.add("scatter_add", "torch.scatter_add(x0, 1, x1, x2)", {of(kMatrix), indices({7, 19}, 0, 36), of({7, 19})}, [](In x) { return scatter_add(x[0], 1, x[1], x[2]); }).in(kNumbers).indexed_by(1, 1).views().empty().also({kMatrix, {4, 50}, {4, 50}}).timed();
  table.add("scatter_add first", "torch.scatter_add(x0, 0, x1, x2)", {of({5, 3, 19}), indices({5, 3, 19}, 0, 4), of({5, 3, 19})}, [](In x) { return scatter_add(x[0], 0, x[1], x[2]); }).indexed_by(1, 0).views().ranks(1);
  table.add("scatter_add a number", "torch.scatter_add(x0, 0, x1 % 9, torch.ones(301, dtype=x0.dtype))", {of({9}), indices({301}, -9, 8)}, [](In x) { return scatter_add(x[0], 0, x[1], 1); }).in({f32, i32});
}

void add_index_dtypes(CaseTable& table) {
  for (const DType dtype : kIntegers) {
    const std::string by = " by " + to_string(dtype);
    const Input where = distinct(indices({7, 5}, 0, 36, dtype));
    table.add("take" + by, "x0[:, x1.long()]", {of(kMatrix), where}, [](In x) { return take(x[0], x[1], 1); });
    table.add("gather" + by, "torch.gather(x0, 1, x1.long())", {of(kMatrix), where}, [](In x) { return gather(x[0], 1, x[1]); });
    table.add("scatter" + by, "torch.scatter(x0, 1, x1.long(), x2)", {of(kMatrix), where, of({7, 5})}, [](In x) { return scatter(x[0], 1, x[1], x[2]); });
    table.add("scatter_add" + by, "torch.scatter_add(x0, 1, x1.long(), x2)", {of(kMatrix), where, of({7, 5})}, [](In x) { return scatter_add(x[0], 1, x[1], x[2]); });
  }
}

void add_selections(CaseTable& table) {
  table.add("nonzero", "x0.nonzero(as_tuple=False)", {with(kMatrix, std::vector(6, 0.0))}, [](In x) { return nonzero(x[0]); }).in(kAll).no_gradient().eager().views().ranks(0).empty().timed();
  table.add("masked_select", "torch.masked_select(x0, x1)", {of(kMatrix), mask(kMatrix)}, [](In x) { return masked_select(x[0], x[1]); }).in(kAll).eager().views().ranks(0).empty().also({kMatrix, {37}}).timed();
}

// clang-format on

}  // namespace

void add_indexing(CaseTable& table) {
  add_reads(table);
  add_writes(table);
  add_index_dtypes(table);
  add_selections(table);
}

}  // namespace weft::test
