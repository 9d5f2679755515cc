// Reductions, running sums and sorting.

#include <algorithm>
#include <array>
#include <functional>

#include "cases/topics.h"

namespace weft::test {
namespace {

using Reduce = std::function<Tensor(const Tensor& x, const Axes& axes, bool keepdims)>;

template <class Options>
Reduce reducing(Tensor (*op)(const Tensor&, const Axes&, const Options&)) {
  return [op](const Tensor& x, const Axes& axes, bool keepdims) {
    return op(x, axes, {.keepdims = keepdims});
  };
}

struct Reducer {
  std::string name;
  Reduce reduce;
  /// {} stands for ", axis", or for nothing when every axis is reduced.
  std::string torch;
  DTypes dtypes;
  Input input = of(kMatrix);
  bool differentiable = true;
  /// Set if PyTorch refuses an empty axis.
  std::string over_nothing = {};

  std::string torch_over(const std::string& axis) const {
    return fmt::format(fmt::runtime(torch), axis);
  }
};

Row& add_row(CaseTable& table, const Reducer& reducer, const std::string& detail,
             const std::string& torch, const Sizes& sizes, const Axes& axes, bool keepdims) {
  Input input = reducer.input;
  input.sizes = sizes;
  Row& row = table.add(reducer.name + " " + detail, torch, {input},
                       [=, reduce = reducer.reduce](In x) { return reduce(x[0], axes, keepdims); });
  return reducer.differentiable ? row : row.no_gradient();
}

Row& add_over(CaseTable& table, const Reducer& reducer, const Sizes& sizes, const Sizes& axes,
              bool keepdims) {
  const bool is_empty = std::ranges::any_of(axes, [&](auto axis) { return sizes[axis] == 0; });
  const std::string along_last = is_empty && !reducer.over_nothing.empty()
                                     ? "torch.sum(x0, -1) + " + reducer.over_nothing
                                     : reducer.torch_over(", -1");
  const std::string torch =
      fmt::format("over(lambda x0: {}, x0, {}, {})", along_last, axes, python(keepdims));
  return add_row(table, reducer, fmt::format("over {}", axes), torch, sizes, axes, keepdims);
}

/// Every choice of axes of each shape.
void sweep(CaseTable& table, const Reducer& reducer, const std::vector<Sizes>& shapes) {
  for (const Sizes& sizes : shapes) {
    for (unsigned chosen = 1; chosen < 1U << sizes.size(); ++chosen) {
      Sizes axes;
      for (int axis = 0; (chosen >> axis) != 0; ++axis) {
        if (((chosen >> axis) & 1) != 0) axes.push_back(axis);
      }
      add_over(table, reducer, sizes, axes, chosen % 3 == 0);
    }
  }
}

/// Gives the rows that reduce a matrix by rows and by columns, for the caller to add to.
std::array<Row*, 2> add_reducer(CaseTable& table, const Reducer& reducer) {
  const auto add = [&](const char* detail, const char* axis, const Axes& axes) -> Row& {
    return add_row(table, reducer, detail, reducer.torch_over(axis), kMatrix, axes, false)
        .in(reducer.dtypes);
  };
  Row& rows = add("rows", ", -1", -1).ranks(1).empty().also({{5, 1031}}).timed();
  Row& columns = add("columns", ", 0", 0).also({{137, 19}}).timed();
  add_over(table, reducer, {3, 4, 19}, {0, 2}, false).views();
  add_over(table, reducer, {2, 1, 3, 2, 1, 3, 5}, {0, 2, 4, 5}, true);
  sweep(table, reducer, {{4, 5, 6}});
  return {&rows, &columns};
}

Row& add_whole(CaseTable& table, const Reducer& reducer, const std::string& axes = "") {
  return add_row(table, reducer, "whole", reducer.torch_over(axes), kMatrix, {}, false)
      .in(reducer.dtypes)
      .views()
      .ranks(0);
}

/// The others are built on these, so these get the sizes and strides that kernels care about.
void add_basic(CaseTable& table, const Reducer& reducer, const DTypes& timed_dtypes) {
  for (Row* row : add_reducer(table, reducer)) row->views().timed_in(timed_dtypes);
  add_whole(table, reducer).timed().timed_in(timed_dtypes);
  sweep(table, reducer, {{2, 3, 1031}, {1031, 2, 3}, {5, 67, 17}, {1, 1, 1}});
  sweep(table, reducer, {{3, 0, 4}, {70'001}, {2, 6, 3, 10}, {2, 20'011}});
}

// clang-format off

void add_reducers(CaseTable& table) {
  add_basic(table, {"sum", reducing(sum), "torch.sum(x0{})", kAll}, kOtherNumbers);
  add_basic(table, {"mean", reducing(mean), "torch.mean(x0{})", kAll}, {});
  add_basic(table, {"amax", reducing(amax), "torch.amax(x0{})", kAll, of(kMatrix), true, "-inf"}, kOtherNumbers);
  add_basic(table, {"amin", reducing(amin), "torch.amin(x0{})", kAll, of(kMatrix), true, "inf"}, {});

  for (const Reducer& reducer : {Reducer{"argmax", reducing(argmax), "torch.argmax(x0{})", kNumbers, of(kMatrix), false},
                                 Reducer{"argmin", reducing(argmin), "torch.argmin(x0{})", kNumbers, of(kMatrix), false}}) {
    for (Row* row : add_reducer(table, reducer)) row->views();
    add_whole(table, reducer).also({{301, 259}}).timed();
  }
  for (const Reducer& reducer : {Reducer{"any", reducing(any), "torch.any(x0{}).bool()", kAll, with(kMatrix, std::vector(11, 0.0)), false},
                                 Reducer{"all", reducing(all), "torch.all(x0{}).bool()", kAll, with(kMatrix, {0}), false},
                                 Reducer{"var", reducing(var), "torch.var(x0{}, correction=0)", kFloats},
                                 Reducer{"stddev", reducing(stddev), "torch.std(x0{}, correction=0)", kFloats},
                                 Reducer{"norm", reducing(norm), "torch.linalg.vector_norm(x0, 2{})", kFloats}}) {
    add_reducer(table, reducer);
    add_whole(table, reducer).empty().timed();
  }

  const Reducer log_sum{"logsumexp", reducing(logsumexp), "torch.logsumexp(x0{})", kFloats, of(kMatrix, -2, 2)};
  add_reducer(table, log_sum);
  add_whole(table, log_sum, ".flatten(), 0").empty().timed();

  // Near 1, so that a thousand factors stay in range. A million would not, so that is not timed.
  const Reducer product{"prod", reducing(prod), "torch.prod(x0{})", {f32, f64, u8, u16, u32, u64, i8, i16, i32, i64, boolean}, of(kMatrix, 0.9, 1.1)};
  add_reducer(table, product);
  add_whole(table, product).empty();
  table.add("prod of 16-bit floats", "torch.prod(x0, -1)", {of({37, 5}, 0.5, 1.5)}, [](In x) { return prod(x[0], -1); }).in({f16, bf16});
}

void add_special_values(CaseTable& table) {
  table.add("sum of a map", "torch.sum(torch.square(x0 - x1), -1, True)", {of(kMatrix), of({37})}, [](In x) { return sum(square(x[0] - x[1]), -1, {.keepdims = true}); }).in(kWide).views();
  table.add("sum of flags", "torch.sum(x0 > 0, 0)", {of({300, 67})}, [](In x) { return sum(x[0] > 0, 0); }).no_gradient();
  table.add("sum in a narrow dtype", "torch.sum(x0, -1, dtype=i8)", {of(kMatrix)}, [](In x) { return sum(x[0], -1, {.dtype = i8}); }).in({i8, i32}).no_gradient();
  table.add("mean in a wide dtype", "torch.mean(x0, -1, dtype=f64)", {of(kMatrix)}, [](In x) { return mean(x[0], -1, {.dtype = f64}); }).in({f32, bf16, i32});
  table.add("prod with zeros", "torch.prod(x0, -1)", {with({37, 7}, {0, 0})}, [](In x) { return prod(x[0], -1); }).in(kWide);
  table.add("amax edge values", "torch.amax(x0, 1)", {with({40, 19}, {kNan, kInf})}, [](In x) { return amax(x[0], 1); }).in(kWide);
  table.add("amin edge values", "torch.amin(x0, 0)", {with({5, 67}, {kNan, -kInf})}, [](In x) { return amin(x[0], 0); }).in(kWide);
  table.add("argmax edge values", "torch.argmax(x0, -1)", {with({40, 19}, {kNan, -kInf})}, [](In x) { return argmax(x[0], -1); }).no_gradient();
  table.add("argmin edge values", "torch.argmin(x0, 0)", {with({19, 40}, {kNan, kInf})}, [](In x) { return argmin(x[0], 0); }).no_gradient();
  table.add("logsumexp edge values", "torch.logsumexp(x0, -1)", {with({99, 2}, {kNan, kInf, -kInf, -kInf, -kInf, -kInf})}, [](In x) { return logsumexp(x[0], -1); }).no_gradient();
  // A gradient made from the rounded result is off by that result's last bit.
  table.add("logsumexp of large values", "torch.logsumexp(x0, -1)", {of(kMatrix, 900, 1000)}, [](In x) { return logsumexp(x[0], -1); }).condition(50);
  table.add("var unbiased", "torch.var(x0, -1, keepdim=True)", {of(kMatrix)}, [](In x) { return var(x[0], -1, {.ddof = 1, .keepdims = true}); }).in(kFloats).views();
  table.add("stddev unbiased", "torch.std(x0, 0)", {of(kMatrix)}, [](In x) { return stddev(x[0], 0, {.ddof = 1}); }).in(kFloats);
  // The mean's last bit is 10^4 epsilons of the spread. A sum of squares would lose 10^8.
  table.add("var far from zero", "torch.var(x0, -1, correction=0)", {of(kMatrix, 9999, 10'001)}, [](In x) { return var(x[0], -1); }).in(kWide).condition(1000);
  for (const double p : {0.0, 1.0, 1.5, 3.0, kInf, -kInf}) {
    table.add(fmt::format("norm of order {}", p), fmt::format("torch.linalg.vector_norm(x0, {}, -1)", p), {of(kMatrix)}, [=](In x) { return norm(x[0], -1, {.p = p}); }).in(kWide);
  }
  table.add("norm of zeros", "torch.linalg.vector_norm(x0, 2, -1)", {with({37, 2}, std::vector(8, 0.0))}, [](In x) { return norm(x[0], -1); });
}

void add_running(CaseTable& table) {
  table.add("cumsum rows", "torch.cumsum(x0, -1)", {of(kMatrix)}, [](In x) { return cumsum(x[0], -1); }).in(kAll).views().ranks(1).empty().also({{3, 0}}).also({{20'011}}).timed();
  table.add("cumsum columns", "torch.cumsum(x0, 0)", {of(kMatrix)}, [](In x) { return cumsum(x[0], 0); }).in(kAll).views().ranks(1).empty().timed();
  table.add("cumsum in a narrow dtype", "torch.cumsum(x0, 1, dtype=i16)", {of({3, 19, 5})}, [](In x) { return cumsum(x[0], 1, i16); }).in({i16, i64}).no_gradient();
  table.add("cumprod rows", "torch.cumprod(x0, -1)", {of(kMatrix, 0.9, 1.1)}, [](In x) { return cumprod(x[0], -1); }).in(kAll).views().ranks(1).empty().also({{3, 0}}).timed();
  table.add("cumprod middle", "torch.cumprod(x0, 1)", {of({3, 5, 19}, -1.5, 1.5)}, [](In x) { return cumprod(x[0], 1); }).in(kWide).views();
  table.add("cumprod with zeros", "torch.cumprod(x0, -1)", {with({37, 7}, {0, 0})}, [](In x) { return cumprod(x[0], -1); }).in(kWide);
}

void add_sorting(CaseTable& table) {
  const Input awkward = with(kMatrix, {kNan, kInf, -kInf, 0.0, -0.0});
  table.add("sort", "torch.sort(x0, stable=True).values", {of(kMatrix)}, [](In x) { return sort(x[0]); }).in(kAll).views().ranks(1).empty().also({{3, 0}}).also({{20'011}}).timed();
  table.add("sort descending", "torch.sort(x0, dim=1, descending=True, stable=True).values", {of({3, 19, 5})}, [](In x) { return sort(x[0], 1, {.descending = true}); }).in({f32, bf16, i32, u8}).views();
  table.add("sort edge values", "torch.sort(x0, stable=True).values", {awkward}, [](In x) { return sort(x[0]); }).in(kFloats);
  table.add("argsort", "torch.argsort(x0, stable=True)", {of(kMatrix)}, [](In x) { return argsort(x[0]); }).in(kAll).no_gradient().views().ranks(1).empty().also({{20'011}}).timed();
  table.add("argsort descending", "torch.argsort(x0, dim=0, descending=True, stable=True)", {awkward}, [](In x) { return argsort(x[0], 0, {.descending = true}); }).in({f32, f64, f16, i8, i64}).no_gradient();
  // PyTorch's topk breaks ties as it likes, so it gets a range wide enough to have none.
  table.add("topk", "torch.topk(x0, 5).values", {of(kMatrix, -1000, 1000)}, [](In x) { return topk(x[0], 5).values; }).in(kWide).ranks(1).empty().also({{3, 1031}}).timed();
  table.add("topk with ties", "torch.sort(x0, descending=True, stable=True).values[:, :5]", {of(kMatrix)}, [](In x) { return topk(x[0], 5).values; }).in({f32, f16, bf16, u8, i8, i16, i32, i64}).views();
  table.add("topk smallest", "torch.argsort(x0, stable=True)[:, :9]", {awkward}, [](In x) { return topk(x[0], 9, -1, {.largest = false}).indices; }).in(kNumbers).no_gradient().views();
  for (const std::int64_t k : {0, 1, 7}) {
    table.add(fmt::format("topk {} of columns", k), fmt::format("torch.argsort(x0, dim=0, descending=True, stable=True)[:{}]", k), {awkward}, [=](In x) { return topk(x[0], k, 0).indices; }).no_gradient();
  }
}

// clang-format on

}  // namespace

void add_reductions(CaseTable& table) {
  add_reducers(table);
  add_special_values(table);
  add_running(table);
  add_sorting(table);
}

}  // namespace weft::test
