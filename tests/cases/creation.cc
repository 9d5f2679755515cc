// Tensors made from nothing, and random draws. An input, if any, lends its shape and dtype.

#include "cases/topics.h"

namespace weft::test {
namespace {

/// Enough draws for their mean and spread to be compared.
const Sizes kSample{41, 51};

// clang-format off

void add_copies(CaseTable& table) {
  table.add("tensor from a pointer", "x0.clone()", {of(kMatrix)}, [](In x) { return tensor(x[0].span<float>().data(), x[0].shape()); }).creates().eager().ranks(0).empty().timed();
  table.add("tensor from a vector", "x0.double()", {of(kMatrix)}, [](In x) { return tensor(x[0].to_vector<double>(), x[0].shape()); }).creates().eager().ranks(0).empty();
  table.add("tensor from lists", "torch.tensor([[1, 2, 3], [4, 5, 6]], dtype=i32)", {}, [](In) { return tensor({{1, 2, 3}, {4, 5, 6}}); }).creates();
  table.add("from_bytes", "x0.clone()", {of(kMatrix)}, [](In x) { return from_bytes(x[0].bytes(), x[0].shape(), x[0].dtype()); }).in(kAll).creates().eager().ranks(0).empty().timed();
}

void add_fills(CaseTable& table) {
  const auto add = [&](const char* name, const char* torch, const Function& function) {
    table.add(name, torch, {of(kMatrix)}, function).in(kAll).creates().ranks(0).empty().timed();
  };
  add("full", "torch.full(x0.shape, 1, dtype=x0.dtype)", [](In x) { return full(x[0].shape(), 1, x[0].dtype()); });
  add("zeros", "torch.zeros(x0.shape, dtype=x0.dtype)", [](In x) { return zeros(x[0].shape(), x[0].dtype()); });
  add("ones", "torch.ones(x0.shape, dtype=x0.dtype)", [](In x) { return ones(x[0].shape(), x[0].dtype()); });
  add("full_like", "torch.full_like(x0, 1)", [](In x) { return full_like(x[0], 1); });
  add("zeros_like", "torch.zeros_like(x0)", [](In x) { return zeros_like(x[0]); });
  add("ones_like", "torch.ones_like(x0)", [](In x) { return ones_like(x[0]); });
  table.add("full of a fraction", "torch.full((3, 5), 0.1)", {}, [](In) { return full({3, 5}, 0.1); }).creates();
  table.add("full of an integer", "torch.full((3, 5), -7)", {}, [](In) { return full({3, 5}, -7); }).creates();
}

void add_sequences(CaseTable& table) {
  table.add("arange", "torch.arange(x0.numel(), dtype=x0.dtype)", {of({101})}, [](In x) { return arange(x[0].numel(), x[0].dtype()); }).in(kNumbers).creates().empty().timed();
  table.add("arange of a size", "torch.arange(37)", {}, [](In) { return arange(Dim(37)); }).creates();
  table.add("arange backwards", "torch.arange(40, -7, -3)", {}, [](In) { return arange(40, -7, -3); }).creates();
  table.add("arange by a fraction", "torch.arange(-1, 2.05, 0.1)", {}, [](In) { return arange(-1, 2.05, 0.1); }).creates();
  table.add("arange leading away", "torch.arange(0)", {}, [](In) { return arange(5, 2); }).creates();
  table.add("linspace", "torch.linspace(-1, 3, x0.numel(), dtype=x0.dtype)", {of({101})}, [](In x) { return linspace(-1, 3, x[0].numel(), x[0].dtype()); }).in(kFloats).creates().empty().also({{1}}).also({{2}}).timed();
  table.add("eye", "torch.eye(*x0.shape, dtype=x0.dtype)", {of(kMatrix)}, [](In x) { return eye(x[0].size(0), x[0].size(1), x[0].dtype()); }).in(kAll).creates().empty().also({{37, 7}}).timed();
  table.add("eye square", "torch.eye(5)", {}, [](In) { return eye(5); }).creates();
  table.add("one_hot", "F.one_hot(x0, 32)", {indices({7, 3}, 0, 31)}, [](In x) { return one_hot(x[0], 32); }).no_gradient().views().ranks(0).empty().timed({{32}}, {{32'768}});
  for (const DType dtype : kNumbers) {
    const DType labels = is_integer(dtype) ? dtype : i64;
    table.add("one_hot as " + to_string(dtype), fmt::format("F.one_hot(x0.long(), 19).to({})", to_string(dtype)), {indices({11}, 0, 18, labels)}, [=](In x) { return one_hot(x[0], 19, dtype); }).no_gradient();
  }
}

void add_draws(CaseTable& table) {
  table.add("uniform", "torch.rand(x0.shape, dtype=x0.dtype)", {of(kSample)}, [](In x) { return uniform(x[0].shape(), {.dtype = x[0].dtype()}); }).in(kFloats).creates().random().ranks(0).empty().timed();
  table.add("uniform in a range", "torch.empty(2001).uniform_(-3, 5)", {}, [](In) { return uniform({2001}, {.low = -3, .high = 5}); }).creates().random();
  table.add("normal", "torch.randn(x0.shape, dtype=x0.dtype)", {of(kSample)}, [](In x) { return normal(x[0].shape(), {.dtype = x[0].dtype()}); }).in(kFloats).creates().random().ranks(0).empty().timed();
  table.add("normal shifted", "torch.normal(2, 3, (2001,))", {}, [](In) { return normal({2001}, {.mean = 2, .stddev = 3}); }).creates().random();
  table.add("randint", "torch.randint(-5, 100, x0.shape)", {of(kSample)}, [](In x) { return randint(-5, 100, x[0].shape()); }).creates().random().ranks(0).empty().timed();
  table.add("randint in a dtype", "torch.randint(3, 9, x0.shape, dtype=x0.dtype)", {of(kSample)}, [](In x) { return randint(3, 9, x[0].shape(), {.dtype = x[0].dtype()}); }).in(kIntegers).creates().random();
  table.add("bernoulli", "torch.bernoulli(x0)", {of(kSample, 0, 0.5)}, [](In x) { return bernoulli(x[0]); }).in(kFloats).no_gradient().random().views().ranks(0).empty().timed();
  table.add("bernoulli as bool", "torch.bernoulli(x0).bool()", {of(kSample, 0.5, 1)}, [](In x) { return bernoulli(x[0], {.dtype = boolean}); }).no_gradient().random();
  table.add("permutation", "torch.randperm(x0.numel())", {of({1001})}, [](In x) { return permutation(x[0].numel()); }).creates().random().empty().also({{1}}).timed();
  table.add("categorical", "torch.multinomial(F.softmax(x0, -1), 1)[:, 0]", {of({401, 5}, -3, 3)}, [](In x) { return categorical(x[0]); }).in(kFloats).no_gradient().random().views().empty().timed();
  table.add("categorical batched", "torch.multinomial(F.softmax(x0, -1).reshape(-1, 5), 1).reshape(x0.shape[:-1])", {with({3, 7, 5}, {-kInf})}, [](In x) { return categorical(x[0]); }).no_gradient().random().ranks(1);
  table.add("dropout", "F.dropout(x0, 0.25)", {of(kSample, 1, 2)}, [](In x) { return dropout(x[0], 0.25, nn::train); }).in(kFloats).random().views().ranks(0).empty().timed();
  table.add("dropout of everything", "F.dropout(x0, 1.0)", {of(kMatrix)}, [](In x) { return dropout(x[0], 1, nn::train); });
  table.add("dropout in evaluation", "F.dropout(x0, 0.25, False)", {of(kMatrix)}, [](In x) { return dropout(x[0], 0.25, nn::eval); });
}

// clang-format on

}  // namespace

void add_creation(CaseTable& table) {
  add_copies(table);
  add_fills(table);
  add_sequences(table);
  add_draws(table);
}

}  // namespace weft::test
