// Matrix products, einsum, attention and loops.

#include <array>

#include "cases/topics.h"

namespace weft::test {
namespace {

/// Bit 0 of `variant` transposes a, bit 1 b; the rest counts the operations that follow.
void add_matmul_variant(CaseTable& table, std::int64_t rows, std::int64_t inner,
                        std::int64_t columns, unsigned variant) {
  const bool turn_a = (variant & 1) != 0;
  const bool turn_b = (variant & 2) != 0;
  const unsigned followers = (variant / 4) % 4;
  std::vector<Input> inputs{turn_a ? of({inner, rows}) : of({rows, inner}),
                            turn_b ? of({columns, inner}) : of({inner, columns})};
  if (followers >= 1) inputs.push_back(of({columns}));
  if (followers == 3) inputs.push_back(of({rows, columns}));
  constexpr std::array kFollowers{"{}", "{} + x2", "torch.relu({} + x2)",
                                  "torch.relu({} + x2 + x3)"};
  const std::string product = fmt::format("x0{} @ x1{}", turn_a ? ".T" : "", turn_b ? ".T" : "");
  const std::string torch = fmt::format(fmt::runtime(kFollowers.at(followers)), product);
  Row& row = table.add("matmul " + torch, torch, inputs, [=](In x) {
    Tensor y = matmul(turn_a ? transpose(x[0]) : x[0], turn_b ? transpose(x[1]) : x[1]);
    for (std::size_t addend = 2; addend < x.size(); ++addend) y = y + x[addend];
    return followers >= 2 ? relu(y) : y;
  });
  if (followers >= 2) row.kinked();
}

/// Every edge of a register tile, with the variants taken in rotation.
void sweep_matmul(CaseTable& table) {
  unsigned variant = 0;
  for (std::int64_t rows = 1; rows <= 13; ++rows) {
    for (const std::int64_t columns : {1, 2, 6, 8, 15, 16, 17, 33, 49, 63, 64, 65, 130}) {
      add_matmul_variant(table, rows, 2 + (variant % 19), columns, variant);
      ++variant;
    }
  }
  for (variant = 0; variant < 16; ++variant) {
    for (const std::int64_t inner : {0, 1, 2100}) add_matmul_variant(table, 7, inner, 17, variant);
  }
  for (variant = 12; variant < 16; ++variant) add_matmul_variant(table, 53, 70, 67, variant);
  // A transposed A that is turned in blocks, with B packed on the way and beforehand.
  add_matmul_variant(table, 51, 603, 53, 13);
  add_matmul_variant(table, 261, 67, 50, 7);
}

Row& add_einsum(CaseTable& table, const std::string& equation, const InputSizes& shapes) {
  std::vector<Input> inputs;
  std::string operands;
  for (const Sizes& sizes : shapes) {
    operands += fmt::format(", x{}", inputs.size());
    inputs.push_back(of(sizes));
  }
  return table.add("einsum " + equation, fmt::format("torch.einsum('{}'{})", equation, operands),
                   inputs, [=](In x) { return einsum(equation, x); });
}

/// A recurrent layer over x[0], from the state x[1], with the weight x[2].
std::pair<Tensor, Tensor> recur(In x, const ScanOptions& options) {
  const auto step = [&](const Tensor& state, const Tensor& row) {
    const Tensor next = tanh(matmul(state, x[2]) + row);
    return std::pair(next, next);
  };
  return scan(step, x[1], x[0], options);
}

/// Running sums of x[0] from x[1], each taken before its row is added.
Tensor sums_before(In x) {
  const auto step = [](const Tensor& total, const Tensor& row) {
    return std::pair(total + row, total);
  };
  return scan(step, x[1], x[0]).second;
}

// clang-format off

void add_matmul(CaseTable& table) {
  const auto add = [&](const std::string& detail, const Sizes& a, const Sizes& b) -> Row& {
    return table.add("matmul " + detail, "x0 @ x1", {of(a), of(b)}, [](In x) { return matmul(x[0], x[1]); }).views();
  };
  add("matrices", {7, 9}, {9, 19}).in(kNumbers).also({{4, 5}, {5, 0}}).also({{101, 150}, {150, 139}}).timed({{32, 32}}, {{512, 512}}).timed_in(kOtherNumbers);
  table.add("matmul of several tiles", "x0 @ x1", {of({37, 70}), of({70, 67})}, [](In x) { return matmul(x[0], x[1]); }).in({f64, f16, bf16, i32, i64});
  add("batches", {3, 7, 5}, {3, 5, 18}).in(kFloats).also({{2, 1, 4, 5}, {3, 5, 6}}).also({{2, 1, 3, 1, 2, 4, 5}, {2, 1, 3, 2, 5, 3}}).empty().timed({{4, 16, 16}}, {{96, 128, 64}, {96, 64, 128}});
  add("batch by matrix", {3, 7, 5}, {5, 18}).ranks(1).empty();
  add("matrix by batch", {7, 5}, {3, 5, 18});
  add("matrix by vector", {19, 33}, {33}).timed({{32, 32}, {32}}, {{1024, 1024}, {1024}});
  add("vector by batch", {33}, {2, 33, 19});
  add("vectors", {67}, {67}).in(kNumbers).empty();
  table.add("matmul with itself", "x0 @ x0.T", {of({21, 13})}, [](In x) { return matmul(x[0], transpose(x[0])); });
  table.add("matmul then transposed", "(x0 @ x1).T + x2", {of({7, 9}), of({9, 19}), of({19, 7})}, [](In x) { return transpose(matmul(x[0], x[1])) + x[2]; });
  table.add("matmul of NaN", "torch.relu(x0 @ x1)", {with({13, 2}, {kNan}), with({2, 17}, {kInf})}, [](In x) { return relu(matmul(x[0], x[1])); }).kinked();
}

void add_linear(CaseTable& table) {
  table.add("linear", "F.linear(x0, x1, x2)", {of({2, 7, 5}), of({17, 5}), of({17})}, [](In x) { return linear(x[0], x[1], x[2]); }).in(kFloats).views().ranks(1).empty()
      .timed({{32, 32}, {32, 32}, {32}}, {{256, 768}, {768, 768}, {768}});
  // Few rows take wider tiles, or several sets of sums.
  for (const std::int64_t rows : {1, 2, 3, 4}) {
    for (const std::int64_t columns : {24, 77, 131}) {
      table.add(fmt::format("matmul {} rows by {}", rows, columns), "x0 @ x1", {of({rows, 39}), of({39, columns})}, [](In x) { return matmul(x[0], x[1]); }).no_gradient();
    }
  }
  table.add("linear deep", "F.linear(x0, x1, x2)", {of({150, 1100}), of({70, 1100}), of({70})}, [](In x) { return linear(x[0], x[1], x[2]); }).no_gradient();
  table.add("linear without bias", "F.linear(x0, x1)", {of({11}), of({17, 11})}, [](In x) { return linear(x[0], x[1]); }).in(kNumbers);
  table.add("linear twice", "F.linear(torch.relu(F.linear(x0, x1, x2)), x3)", {of({100, 64}), of({84, 64}), of({84}), of({10, 84})}, [](In x) { return linear(relu(linear(x[0], x[1], x[2])), x[3]); }).kinked();
}

void add_einsums(CaseTable& table) {
  add_einsum(table, "bij,bjk->bik", {{3, 7, 5}, {3, 5, 18}}).in(kNumbers).views().empty().timed({{4, 16, 16}}, {{96, 128, 64}, {96, 64, 128}});
  add_einsum(table, "bqhd,bkhd->bhqk", {{2, 5, 3, 7}, {2, 6, 3, 7}}).views().timed({{2, 8, 4, 16}}, {{8, 128, 12, 64}});
  add_einsum(table, "...i,ij->...j", {{7, 5}, {5, 3}}).ranks(1);
  add_einsum(table, "...ij,...jk", {{2, 1, 4, 5}, {3, 5, 6}});
  add_einsum(table, "kj,ji", {{4, 5}, {5, 3}}).also({{4, 0}, {0, 3}});
  add_einsum(table, "i,j->ij", {{7}, {19}});
  add_einsum(table, "ij,ij->", {kMatrix, kMatrix});
  add_einsum(table, "ijk->ki", {{3, 4, 5}}).views();
  add_einsum(table, "ii->i", {{7, 7}}).views();
  add_einsum(table, "ii", {{7, 7}});
  add_einsum(table, "iji,jk->ik", {{4, 3, 4}, {3, 5}});
  add_einsum(table, ",ij->ji", {{}, {3, 5}});
  add_einsum(table, "bi,oij,bj->bo", {{5, 3}, {4, 3, 6}, {5, 6}});
}

void add_attention(CaseTable& table) {
  const Input q = of({2, 3, 5, 9}), k = of({2, 3, 19, 9}), v = of({2, 3, 19, 7});
  const InputSizes small{{1, 4, 16, 16}}, large{{4, 12, 128, 64}};
  const auto add = [&](const std::string& detail, const std::string& options, const std::vector<Input>& inputs, const Function& function) -> Row& {
    return table.add("attention" + detail, fmt::format("F.scaled_dot_product_attention(x0, x1, x2{})", options), inputs, function);
  };
  add("", "", {q, k, v}, [](In x) { return attention(x[0], x[1], x[2]); }).in(kFloats).views().empty().also({{3, 4, 5}})
      .also({{1, 2, 1, 16}, {1, 2, 131, 16}, {1, 2, 131, 16}}).also({{1, 1, 67, 8}}).also({{2, 1, 3, 2, 2, 3, 5}}).timed(small, large);
  add(" causal", ", is_causal=True", {q, k, v}, [](In x) { return attention(x[0], x[1], x[2], {.causal = true}); }).in(kFloats).also({{1, 2, 67, 8}}).also({{2, 9, 4}, {2, 5, 4}, {2, 5, 3}}).timed(small, large);
  add(" scaled", ", scale=0.7", {q, k, v}, [](In x) { return attention(x[0], x[1], x[2], {.scale = 0.7}); });
  add(" grouped", ", enable_gqa=True", {of({2, 6, 5, 9}), k, v}, [](In x) { return attention(x[0], x[1], x[2]); }).in(kWide).also({{4, 5, 9}, {1, 7, 9}, {1, 7, 3}});
  // A mask of one column hides whole rows.
  add(" masked", ", x3", {q, k, v, mask({5, 19})}, [](In x) { return attention(x[0], x[1], x[2], {.mask = x[3]}); }).in(kFloats)
      .also({q.sizes, k.sizes, v.sizes, {2, 1, 1, 19}}).also({q.sizes, k.sizes, v.sizes, {2, 3, 5, 1}});
  add(" biased", ", x3", {q, k, v, of({3, 5, 19})}, [](In x) { return attention(x[0], x[1], x[2], {.mask = x[3]}); }).in(kFloats);
  add(" biased by -inf", ", x3", {q, k, v, constant(with({5, 19}, {-kInf, -kInf}))}, [](In x) { return attention(x[0], x[1], x[2], {.mask = x[3]}); });
  const Input many = of({2, 3, 53, 9});
  add(" of many queries, masked", ", x3", {many, k, v, mask({53, 19})}, [](In x) { return attention(x[0], x[1], x[2], {.mask = x[3]}); })
      .also({many.sizes, {1, 3, 19, 9}, {1, 3, 19, 7}, {2, 1, 1, 19}}).also({many.sizes, {2, 3, 2, 9}, {2, 3, 2, 33}, {53, 2}}).no_gradient();
  // With keys as wide as values, the gradient is one kernel too.
  const std::vector<Input> alike{of({2, 2, 71, 9}), of({2, 2, 19, 9}), of({2, 2, 19, 9})};
  add(" of one width", "", alike, [](In x) { return attention(x[0], x[1], x[2]); }).views().also({{8, 1}, {1, 1}, {1, 1}}).also({{1, 9, 35}, {1, 130, 35}, {1, 130, 35}});
  add(" of one width, masked", ", x3", {alike[0], of({2, 2, 2, 9}), of({2, 2, 2, 9}), mask({2, 1, 71, 2})}, [](In x) { return attention(x[0], x[1], x[2], {.mask = x[3]}); });
  table.add("attention of split heads", "F.scaled_dot_product_attention(*x0.permute(2, 0, 3, 1, 4))", {of({2, 9, 3, 2, 5})}, [](In x) { const Tensor parts = permute(x[0], {2, 0, 3, 1, 4}); return attention(parts[0], parts[1], parts[2]); });
  add(" of many queries, with NaN", "", {with({2, 11, 9}, {kNan}), of({2, 19, 9}), of({2, 19, 7})}, [](In x) { return attention(x[0], x[1], x[2]); }).no_gradient();
  add(" with a key length", ", (torch.arange(19) < x3)[None]", {q, k, v, indices({}, 6, 17)}, [](In x) { return attention(x[0], x[1], x[2], {.key_length = x[3]}); }).in(kWide);
  add(" causal with a key length", ", torch.ones(5, 19, dtype=bool).tril(12 - 5)", {q, k, v}, [](In x) { return attention(x[0], x[1], x[2], {.causal = true, .key_length = 12}); }).in(kWide);
  const auto cached = [](In x) { return attention(x[0], x[1], x[2], {.causal = true, .key_length = x[3]}); };
  for (const std::int64_t queries : {1, 3, 50}) {
    const std::string seen = fmt::format(", torch.ones({0}, 70, dtype=bool).tril(int(x3) - {0}), enable_gqa=True", queries);
    add(fmt::format(" of {} queries to a cache of grouped heads", queries), seen, {of({2, 6, queries, 20}), of({2, 2, 70, 20}), of({2, 2, 70, 9}), indices({}, 50, 70)}, cached);
  }
}

void add_blocks(CaseTable& table) {
  const auto codes = [](std::int64_t bits) { return indices({2, 2 * bits, 16}, -2e9, 2e9, i32); };
  const Input scales = indices({2, 2, 16}, -3, 3, bf16);
  for (const std::int64_t bits : {4, 8}) {
    const std::string width = fmt::format(" of {} bits", bits);
    table.add("dequantize_blocks" + width, "from_blocks(x0, x1)[:19, :50]", {codes(bits), scales}, [](In x) { return dequantize_blocks({x[0], x[1], 19, 50}); }).no_gradient();
    table.add("block_embedding" + width, "from_blocks(x0, x1)[x2, :50]", {codes(bits), scales, indices({2, 3}, 0, 18)}, [](In x) { return block_embedding({x[0], x[1], 19, 50}, x[2]); }).no_gradient();
    table.add("block_linear" + width, "x0 @ from_blocks(x1, x2)[:19, :50].T", {of({7, 50}), codes(bits), scales}, [](In x) { return block_linear(x[0], {x[1], x[2], 19, 50}); }).no_gradient();
  }
}

void add_rotary(CaseTable& table) {
  const auto turned = [](const std::string& base, const std::string& offset) {
    const std::string angles = fmt::format("torch.outer(torch.arange(x0.shape[-2]) + {}, {} ** -(torch.arange(0, x0.shape[-1], 2).double() / x0.shape[-1]))", offset, base);
    return fmt::format("(lambda a, b, t: torch.cat((a * t.cos() - b * t.sin(), b * t.cos() + a * t.sin()), -1))(*x0.double().chunk(2, -1), {}).to(x0.dtype)", angles);
  };
  table.add("rotary", turned("10000", "0"), {of({2, 3, 5, 18})}, [](In x) { return rotary(x[0]); }).in(kFloats).views().empty().also({{7, 2}});
  table.add("rotary from an offset", turned("50", "x1"), {of({3, 4, 6}), indices({}, 1, 5)}, [](In x) { return rotary(x[0], {.base = 50, .offset = x[1]}); }).in(kWide);
}

void add_loops(CaseTable& table) {
  table.add("scan sums", "scan(lambda total, row: (total + row, total), x1, x0)[1]", {of({7, 19}), of({19})}, sums_before).in({f32, f64, i8, i64}).views().also({{7}, {}}).also({{1, 3}, {3}}).also({{2, 1, 3, 2, 1, 3, 5}, {1, 3, 2, 1, 3, 5}});
  table.add("scan of no steps", "x0", {of({0, 3}), of({3})}, sums_before);
  // The weight is small enough that errors shrink from step to step.
  const std::vector<Input> layer{of({6, 3, 17}), of({3, 17}), of({17, 17}, -0.1, 0.1)};
  const std::string step = "lambda state, row: (torch.tanh(state @ x2 + row),) * 2";
  table.add("scan recurrent", fmt::format("scan({}, x1, x0)[1]", step), layer, [](In x) { return recur(x, {}).second; }).in(kFloats)
      .timed({{8, 8, 16}, {8, 16}, {16, 16}}, {{64, 64, 128}, {64, 128}, {128, 128}});
  table.add("scan in reverse", fmt::format("scan({}, x1, x0.flip(0))[1].flip(0)", step), layer, [](In x) { return recur(x, {.reverse = true}).second; });
  table.add("scan for its carry", fmt::format("scan({}, x1, x0)[0]", step), layer, [](In x) { return recur(x, {}).first; });
}

// clang-format on

}  // namespace

void add_products(CaseTable& table) {
  add_matmul(table);
  sweep_matmul(table);
  add_linear(table);
  add_einsums(table);
  add_attention(table);
  add_blocks(table);
  add_rotary(table);
  add_loops(table);
}

}  // namespace weft::test
