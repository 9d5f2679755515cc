#include <weft/shape.h>

#include <algorithm>
#include <mutex>
#include <ostream>
#include <set>

#include "core/axes.h"
#include "core/error.h"

namespace weft {
namespace {

using Names = std::vector<std::string>;

const Names* intern(Names names) {
  static std::mutex mutex;
  static std::set<Names> known;
  std::ranges::sort(names);
  const std::scoped_lock lock(mutex);
  return &*known.insert(std::move(names)).first;
}

}  // namespace

Dim::Dim(const char* name) {
  if (name == nullptr || *name == '\0') fail("Dim", "a size's name cannot be empty");
  names_ = intern({name});
}

Dim::Dim(std::int64_t factor, Names names)
    : factor_(factor), names_(names.empty() || factor == 0 ? nullptr : intern(std::move(names))) {}

std::int64_t Dim::value() const {
  if (is_named()) fail("Dim", "the size {} is named, so it has no value while tracing", *this);
  return factor_;
}

Names Dim::names() const { return is_named() ? *names_ : Names(); }

Dim operator*(const Dim& a, const Dim& b) {
  std::int64_t factor = 0;
  if (__builtin_mul_overflow(a.factor_, b.factor_, &factor)) {
    fail("Dim", "{} times {} overflows 64 bits", a, b);
  }
  if (!a.is_named() && !b.is_named()) return factor;
  Names names = a.names();
  std::ranges::copy(b.names(), std::back_inserter(names));
  return {factor, std::move(names)};
}

std::optional<Dim> Dim::divided_by(const Dim& divisor) const {
  if (divisor.factor_ <= 0 || factor_ % divisor.factor_ != 0) return std::nullopt;
  if (!std::ranges::includes(names(), divisor.names())) return std::nullopt;
  Names rest;
  std::ranges::set_difference(names(), divisor.names(), std::back_inserter(rest));
  return Dim(factor_ / divisor.factor_, std::move(rest));
}

const Dim& Shape::operator[](int axis) const { return dims_[resolve_axis("Shape", axis, *this)]; }
Dim& Shape::operator[](int axis) { return dims_[resolve_axis("Shape", axis, *this)]; }

Dim Shape::numel() const {
  Dim product = 1;
  for (const Dim& dim : dims_) product = product * dim;
  return product;
}

bool Shape::is_named() const { return std::ranges::any_of(dims_, &Dim::is_named); }

std::vector<std::int64_t> Shape::sizes() const {
  std::vector<std::int64_t> sizes(dims_.size());
  std::ranges::transform(dims_, sizes.begin(), &Dim::value);
  return sizes;
}

std::string to_string(const Dim& dim) {
  Names parts = dim.names();
  if (dim.factor() != 1 || parts.empty()) parts.insert(parts.begin(), std::to_string(dim.factor()));
  return fmt::format("{}", fmt::join(parts, "*"));
}

std::string to_string(const Shape& shape) {
  return fmt::format("[{}]", fmt::join(shape.dims(), ", "));
}

std::string to_string(const TensorType& type) {
  return to_string(type.dtype) + to_string(type.shape);
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }
std::ostream& operator<<(std::ostream& out, const Dim& dim) { return out << to_string(dim); }
std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }
std::ostream& operator<<(std::ostream& out, const TensorType& type) {
  return out << to_string(type);
}

}  // namespace weft
