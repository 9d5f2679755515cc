// Views, and operations that cut tensors up or put them together.

#include "cases/topics.h"

namespace weft::test {
namespace {

const InputSizes kSmallCube{{8, 8, 16}}, kLargeCube{{64, 128, 128}};
const InputSizes kSmallImages{{1, 4, 16, 16}}, kLargeImages{{8, 32, 64, 64}};

/// Joins the pieces last first, so that a cut in the wrong place shows.
Tensor rejoin(const Tensors& pieces, Axis axis) {
  return concat({pieces.rbegin(), pieces.rend()}, axis);
}

// clang-format off

void add_reshapes(CaseTable& table) {
  table.add("reshape", "x0.reshape(2, -1, 4)", {of({4, 6, 5})}, [](In x) { return reshape(x[0], {2, -1, 4}); }).in(kAll).views().timed();
  table.add("reshape to rank 7", "x0.reshape(2, 1, 3, 2, 1, 3, 5)", {of({9, 20})}, [](In x) { return reshape(x[0], {2, 1, 3, 2, 1, 3, 5}); }).views().also({{5, 3, 1, 2, 3, 1, 2}});
  table.add("reshape to a scalar", "x0.reshape(())", {of({1, 1})}, [](In x) { return reshape(x[0], {}); });
  table.add("reshape nothing", "x0.reshape(3, 0)", {of({0, 5})}, [](In x) { return reshape(x[0], {3, 0}); });
  table.add("flatten", "torch.flatten(x0)", {of(kMatrix)}, [](In x) { return flatten(x[0]); }).in(kAll).views().ranks(0).empty().timed();
  table.add("flatten a range", "torch.flatten(x0, 1, -2)", {of({2, 3, 4, 5})}, [](In x) { return flatten(x[0], 1, -2); }).views().ranks(3).empty();
  table.add("squeeze", "torch.squeeze(x0)", {of({3, 1, 5})}, [](In x) { return squeeze(x[0]); }).in(kAll).views().ranks(0).empty().timed({{32, 1, 32}}, {{1024, 1, 1024}});
  table.add("squeeze some", "torch.squeeze(x0, (0, -1))", {of({1, 3, 1, 5, 1})}, [](In x) { return squeeze(x[0], {0, -1}); });
  table.add("unsqueeze", "torch.unsqueeze(x0, 0)", {of(kMatrix)}, [](In x) { return unsqueeze(x[0], 0); }).in(kAll).views().ranks(0).empty().timed();
  table.add("unsqueeze last", "torch.unsqueeze(x0, -1)", {of(kMatrix)}, [](In x) { return unsqueeze(x[0], -1); }).ranks(0);
  table.add("contiguous", "x0.contiguous()", {of(kMatrix)}, [](In x) { return contiguous(x[0]); }).in(kAll).views().ranks(0).empty().timed();
}

void add_reorderings(CaseTable& table) {
  table.add("permute", "torch.permute(x0, (2, 0, 1))", {of({3, 18, 5})}, [](In x) { return permute(x[0], {2, 0, 1}); }).in(kAll).views().empty().timed(kSmallCube, kLargeCube);
  table.add("permute rank 7", "torch.permute(x0, (3, 6, 0, 5, 1, 4, 2))", {of({2, 3, 2, 3, 1, 4, 5})}, [](In x) { return permute(x[0], {3, -1, 0, 5, 1, 4, 2}); }).views();
  table.add("transpose", "x0.mT", {of({19, 37})}, [](In x) { return transpose(x[0]); }).in(kAll).views().ranks(2).empty().also({{259, 301}}).timed();
  table.add("transpose ends", "torch.transpose(x0, 0, -1)", {of({3, 18, 5})}, [](In x) { return transpose(x[0], 0, -1); }).views().ranks(1);
  table.add("transpose a vector", "x0", {of({5})}, [](In x) { return transpose(x[0]); }).also({{}});
  table.add("flip", "torch.flip(x0, (-1,))", {of(kMatrix)}, [](In x) { return flip(x[0], -1); }).in(kAll).views().ranks(1).empty().timed();
  table.add("flip everything", "torch.flip(x0, axes(x0))", {of(kMatrix)}, [](In x) { return flip(x[0]); }).ranks(0);
  table.add("broadcast_to", "x0.expand(2, 3, 4, 5)", {of({3, 1, 5})}, [](In x) { return broadcast_to(x[0], {2, 3, 4, 5}); }).in(kAll).views().also({{}}).also({{2, 1, 4, 1}});
  table.add("broadcast_to rows", "x0.expand(32, *x0.shape)", {of({5})}, [](In x) { Sizes sizes = x[0].shape().sizes(); sizes.insert(sizes.begin(), 32); return broadcast_to(x[0], sizes); }).ranks(0).empty().timed({{32}}, {{32'768}});
  table.add("broadcast_left", "x0[..., None, None].expand(3, 4, 2, 5)", {of({3, 1})}, [](In x) { return broadcast_left(x[0], {3, 4, 2, 5}); }).in(kAll).views().also({{}});
  table.add("broadcast_left columns", "x0[..., None].expand(*x0.shape, 32)", {of({5})}, [](In x) { Sizes sizes = x[0].shape().sizes(); sizes.push_back(32); return broadcast_left(x[0], sizes); }).ranks(0).empty().timed({{32}}, {{32'768}});
}

void add_slices(CaseTable& table) {
  table.add("slice", "x0[..., 1:-1]", {of(kMatrix)}, [](In x) { return slice(x[0], -1, 1, -1); }).in(kAll).views().ranks(1).empty().timed();
  table.add("slice by steps", "x0[:, 3:-2:3]", {of({5, 41})}, [](In x) { return slice(x[0], 1, 3, -2, 3); }).in(kAll).views();
  table.add("slice backwards", "x0[:, list(range(39, 4, -2))]", {of({5, 41})}, [](In x) { return slice(x[0], -1, -2, 4, -2); }).in(kAll).views();
  table.add("slice past both ends", "x0[-99:99]", {of({5, 4})}, [](In x) { return slice(x[0], 0, -99, 99); });
  table.add("slice of nothing", "x0[3:3]", {of({5, 4})}, [](In x) { return slice(x[0], 0, 3, 3); });
  table.add("narrow", "x0.narrow(1, 1, 2)", {of({7, 4, 19})}, [](In x) { return narrow(x[0], 1, 1, 2); }).in(kAll).views().empty().timed({{16, 4, 32}}, {{512, 4, 1024}});
  table.add("narrow from the end", "x0.narrow(-1, -4, 3)", {of(kMatrix)}, [](In x) { return narrow(x[0], -1, -4, 3); }).ranks(1);
  table.add("select", "x0.select(1, 1)", {of({7, 3, 19})}, [](In x) { return select(x[0], 1, 1); }).in(kAll).views().empty().timed({{32, 2, 32}}, {{1024, 2, 1024}});
  table.add("select from the end", "x0.select(-1, -2)", {of(kMatrix)}, [](In x) { return select(x[0], -1, -2); }).ranks(1);
  table.add("slice_at", "x0.narrow(1, int(x1), 2)", {of({7, 4, 19}), indices({}, 1, 2)}, [](In x) { return slice_at(x[0], 1, x[1], 2); }).in(kAll).views().empty().timed({{16, 4, 32}, {}}, {{512, 4, 1024}, {}});
  table.add("slice_at a number", "x0[..., 2:5]", {of(kMatrix)}, [](In x) { return slice_at(x[0], -1, 2, 3); }).ranks(1);
  table.add("slice_update", "torch.slice_scatter(x0, x1, 0, int(x2), int(x2) + len(x1))", {of(kMatrix), of({2, 37}), indices({}, 1, 5)}, [](In x) { return slice_update(x[0], x[1], 0, x[2]); }).in(kAll).views()
      .also({{7}, {2}, {}}).also({{7, 3}, {0, 3}, {}}).also({{7, 1, 3, 2, 1, 3, 5}, {1, 1, 3, 2, 1, 3, 5}, {}}).timed({{32, 32}, {8, 32}, {}}, {{1024, 1024}, {256, 1024}, {}});
  table.add("slice_update at a number", "torch.slice_scatter(x0, x1, -1, 18, 37)", {of(kMatrix), of({7, 19})}, [](In x) { return slice_update(x[0], x[1], -1, 18); }).views();
}

void add_joins(CaseTable& table) {
  table.add("concat columns", "torch.cat((x0, x1), -1)", {of(kMatrix), of(kMatrix)}, [](In x) { return concat(x, -1); }).in(kAll).views().ranks(1).empty().also({{7, 0}, {7, 3}}).timed({{32, 16}}, {{1024, 512}});
  table.add("concat rows", "torch.cat((x0, x1, x2))", {of({3, 19}), of({1, 19}), of({5, 19})}, [](In x) { return concat(x); }).views().timed({{11, 32}}, {{341, 1024}});
  table.add("concat mixed dtypes", "torch.cat((x0, x1, x0), 1)", {of({3, 2, 5}), indices({3, 4, 5}, -9, 9, i32)}, [](In x) { return concat({x[0], x[1], x[0]}, 1); });
  table.add("stack", "torch.stack((x0, x1))", {of(kMatrix), of(kMatrix)}, [](In x) { return stack(x); }).in(kAll).views().ranks(0).empty().timed({{16, 32}}, {{512, 1024}});
  table.add("stack last", "torch.stack((x0, x1, x2), -1)", {of(kMatrix), of(kMatrix), of(kMatrix)}, [](In x) { return stack(x, -1); }).views().ranks(0);
  table.add("split", "torch.cat(x0.split(3, -1)[::-1], -1)", {of(kMatrix)}, [](In x) { return rejoin(split(x[0], 3, -1), -1); }).in(kAll).views().ranks(1).empty();
  table.add("split by sizes", "torch.cat(x0.split([2, 0, 4, 1])[::-1])", {of(kMatrix)}, [](In x) { return rejoin(split(x[0], Shape{2, 0, 4, 1}), 0); }).views();
  table.add("split one piece", "x0.split(2, 1)[1]", {of({7, 4, 19})}, [](In x) { return split(x[0], 2, 1)[1]; }).timed({{16, 4, 32}}, {{512, 4, 1024}});
  table.add("chunk", "torch.cat(x0.tensor_split(3, -1)[::-1], -1)", {of(kMatrix)}, [](In x) { return rejoin(chunk(x[0], 3, -1), -1); }).in(kAll).views().ranks(1).empty().also({{3, 2}});
  table.add("chunk one piece", "x0.chunk(2, -1)[1]", {of({7, 38})}, [](In x) { return chunk(x[0], 2, -1)[1]; }).timed({{32, 64}}, {{1024, 2048}});
}

void add_padding(CaseTable& table) {
  table.add("pad constant", "F.pad(x0, (1, 2, 2, 1))", {of({2, 3, 5, 19})}, [](In x) { return pad(x[0], {1, 2, 2, 1}); }).in(kAll).views().ranks(2).empty().also({{3, 0}}).timed(kSmallImages, kLargeImages);
  table.add("pad with a value", "F.pad(x0, (3, 0), value=7)", {of(kMatrix)}, [](In x) { return pad(x[0], {3, 0}, {.value = 7}); }).in(kNumbers).ranks(1);
  table.add("pad and crop", "F.pad(x0, (-2, 3, 1, -4, 0, 2))", {of({3, 7, 19})}, [](In x) { return pad(x[0], {-2, 3, 1, -4, 0, 2}); }).views();
  for (const auto& [name, mode] : {std::pair("reflect", PadMode::reflect), std::pair("replicate", PadMode::edge)}) {
    const auto add = [&, torch_mode = name, options = PadOptions{mode}](const Sizes& amounts, const Sizes& sizes) -> Row& {
      return table.add(fmt::format("pad {} by {}", torch_mode, amounts), fmt::format("F.pad(x0, {}, '{}')", amounts, torch_mode), {of(sizes)}, [=](In x) { return pad(x[0], amounts, options); });
    };
    add({1, 2, 2, 1}, {2, 3, 5, 19}).in(kAll).views().empty().timed(kSmallImages, kLargeImages);
    add({36, 3}, kMatrix);
    add({-2, 3}, kMatrix);
    add({1, 0, 2, 2, 0, 1}, {2, 3, 4, 5});
  }
}

void add_repeats(CaseTable& table) {
  table.add("tile", "torch.tile(x0, (2, 2))", {of(kMatrix)}, [](In x) { return tile(x[0], {2, 2}); }).in(kAll).views().ranks(0).empty().timed({{16, 16}}, {{512, 512}});
  table.add("tile unevenly", "torch.tile(x0, (3, 1, 2))", {of({2, 3, 4, 5})}, [](In x) { return tile(x[0], {3, 1, 2}); });
  table.add("tile no times", "torch.tile(x0, (0,))", {of(kMatrix)}, [](In x) { return tile(x[0], {0}); });
  table.add("repeat_interleave", "torch.repeat_interleave(x0, 2, -1)", {of(kMatrix)}, [](In x) { return repeat_interleave(x[0], 2, -1); }).in(kAll).views().ranks(1).empty().timed({{32, 16}}, {{1024, 512}});
  table.add("repeat_interleave flat", "torch.repeat_interleave(x0, 3)", {of(kMatrix)}, [](In x) { return repeat_interleave(x[0], 3); }).views().ranks(0);
  table.add("repeat_interleave no times", "torch.repeat_interleave(x0, 0, 0)", {of(kMatrix)}, [](In x) { return repeat_interleave(x[0], 0, 0); });
  table.add("repeat_interleave by counts", "torch.repeat_interleave(x0, x1, 0)", {of(kMatrix), indices({7}, 0, 2)}, [](In x) { return repeat_interleave(x[0], x[1], 0); }).in(kAll).eager().views().timed({{32, 32}, {32}}, {{1024, 1024}, {1024}});
  table.add("tril", "torch.tril(x0)", {of(kMatrix)}, [](In x) { return tril(x[0]); }).in(kAll).views().ranks(2).empty().timed();
  table.add("triu", "torch.triu(x0)", {of(kMatrix)}, [](In x) { return triu(x[0]); }).in(kAll).views().ranks(2).empty().timed();
  for (const std::int64_t diagonal : {-40, -2, 3, 40}) {
    const Input input = with({2, 9, 5}, {kNan});
    table.add(fmt::format("tril from {}", diagonal), fmt::format("torch.tril(x0, {})", diagonal), {input}, [=](In x) { return tril(x[0], diagonal); });
    table.add(fmt::format("triu from {}", diagonal), fmt::format("torch.triu(x0, {})", diagonal), {input}, [=](In x) { return triu(x[0], diagonal); });
  }
}

void add_ordering(CaseTable& table) {
  table.add("callback", "x0", {of(kMatrix)}, [](In x) { return callback(x[0], [](const Tensor&) {}); }).in(kAll).views().ranks(0).empty().timed();
  table.add("after", "x0", {of(kMatrix), of({3})}, [](In x) { return after(x[0], x[1]); }).in(kAll).views().ranks(0).empty().timed({{32, 32}, {3}}, {{1024, 1024}, {3}});
}

// clang-format on

}  // namespace

void add_shapes(CaseTable& table) {
  add_reshapes(table);
  add_reorderings(table);
  add_slices(table);
  add_joins(table);
  add_padding(table);
  add_repeats(table);
  add_ordering(table);
}

}  // namespace weft::test
