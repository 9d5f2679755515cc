// NumPy's indexing, said in the tensor language.

#include <algorithm>
#include <numeric>

#include "arrays.h"
#include "topics.h"

namespace weft::python {
namespace {

using std::int64_t;

[[noreturn]] void refuse(const std::string& problem) { throw nb::index_error(problem.c_str()); }

/// One entry of a key.
struct Item {
  enum class Kind : std::uint8_t { new_axis, ellipsis, slice, integer, indices, mask };

  int axes_taken() const {
    if (kind == Kind::mask) return tensor.rank();
    return kind == Kind::new_axis || kind == Kind::ellipsis ? 0 : 1;
  }

  Kind kind;
  nb::handle object;
  Tensor tensor = {};
};

Item item_from(nb::handle object) {
  using enum Item::Kind;
  if (object.is_none()) return {new_axis, object};
  if (object.is(nb::ellipsis())) return {ellipsis, object};
  if (nb::isinstance<nb::slice>(object)) return {slice, object};
  if (!is_array(object) && from_python<Axis>(object)) return {integer, object};
  const bool is_list = nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object);
  if (!is_list && !is_array(object))
    refuse("an index is an int, a slice, None, ... or an array, not " + type_name_of(object));
  Tensor given = tensor_from(is_list ? nb::module_::import_("numpy").attr("asarray")(object)
                                     : nb::borrow(object));
  if (is_list && given.numel() == 0) given = cast(given, DType::i64);
  if (is_floating(given.dtype())) refuse("indices cannot be " + to_string(given.type()));
  return {given.dtype() == DType::boolean ? mask : indices, object, given};
}

std::optional<int64_t> bound_of(nb::handle slice, const char* name) {
  const nb::object bound = slice.attr(name);
  if (bound.is_none()) return std::nullopt;
  if (PyIndex_Check(bound.ptr()) == 0 || is_weft_array(bound))
    refuse("a slice takes ints, not " + type_name_of(bound) + "; for a tensor, use weft.slice_at");
  const int64_t clamped = PyNumber_AsSsize_t(bound.ptr(), nullptr);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return std::max(clamped, -INT64_MAX);
}

/// Applies each item in turn, but leaves the arrays to the end, when they pick elements together.
class Subscript {
 public:
  Subscript(Tensor x, std::vector<Item> items) : x_(std::move(x)), items_(std::move(items)) {}

  Tensor apply() {
    const int spare_axes = count_spare_axes();
    for (const Item& item : items_) {
      switch (item.kind) {
        using enum Item::Kind;
        case new_axis:
          x_ = unsqueeze(x_, axis_++);
          break;
        case ellipsis:
          axis_ += spare_axes;
          break;
        case slice:
          apply_slice(item.object);
          break;
        case integer:
          apply_integer(nb::cast<int64_t>(item.object));
          break;
        case indices:
          picks_.push_back({axis_++, item.tensor});
          break;
        case mask:
          apply_mask(item.tensor);
          break;
      }
    }
    return picks_.empty() ? x_ : picked();
  }

 private:
  struct Pick {
    int axis;
    Tensor indices;
  };

  int count_spare_axes() const {
    if (std::ranges::count(items_, Item::Kind::ellipsis, &Item::kind) > 1)
      refuse("an index can have only one ellipsis");
    int spare = x_.rank();
    for (const Item& item : items_) spare -= item.axes_taken();
    if (spare < 0) refuse("too many indices for " + to_string(x_.type()));
    return spare;
  }

  void apply_slice(nb::handle given) {
    const auto start = bound_of(given, "start"), stop = bound_of(given, "stop"),
               step = bound_of(given, "step");
    // A bare colon also passes over an axis whose size is named.
    if (start || stop || step) x_ = slice(x_, axis_, start, stop, step.value_or(1));
    ++axis_;
  }

  void apply_integer(int64_t index) {
    const Dim size = x_.shape()[axis_];
    if (!size.is_named() && (index < -size.value() || index >= size.value()))
      refuse("index " + std::to_string(index) + " is out of range for size " + to_string(size));
    x_ = select(x_, axis_, index);
  }

  void apply_mask(const Tensor& mask) {
    const auto sizes = std::span(x_.shape().dims()).subspan(axis_, mask.rank());
    if (mask.rank() == 0 || !std::ranges::equal(sizes, mask.shape()))
      refuse("the mask " + to_string(mask.shape()) + " does not fit " + to_string(x_.shape()));
    const Tensor positions = without_gil([&] { return nonzero(mask); });
    for (int i = 0; i < mask.rank(); ++i) picks_.push_back({axis_++, select(positions, 1, i)});
  }

  /// Whether nothing parts the arrays and the integers. If so, the picked axes stay where they are.
  bool picks_are_adjacent() const {
    const auto picks = [](const Item& item) { return item.kind >= Item::Kind::integer; };
    const auto gap = std::find_if_not(std::ranges::find_if(items_, picks), items_.end(), picks);
    return std::none_of(gap, items_.end(), picks);
  }

  /// The row-major position in the picked axes. Taking from a range checks each index on its own.
  Tensor joint_indices() const {
    if (picks_.size() == 1) return picks_[0].indices;
    Tensor joint = full({}, 0);
    for (const auto& [axis, indices] : picks_)
      joint = joint * x_.size(axis) + take(arange(x_.size(axis)), indices);
    return joint;
  }

  Tensor picked() const {
    const int first = picks_are_adjacent() ? picks_[0].axis : 0;
    std::vector<int> order(x_.rank());
    std::iota(order.begin(), order.end(), 0);
    std::stable_partition(order.begin() + first, order.end(), [&](int axis) {
      return std::ranges::count(picks_, axis, &Pick::axis) > 0;
    });
    const WithoutGil released;  // A trace reads constant indices.
    return take(flatten(permute(x_, order), first, first + picks_.size() - 1), joint_indices(),
                first);
  }

  Tensor x_;
  std::vector<Item> items_;
  std::vector<Pick> picks_;
  /// The axis of `x_` that the next item is for.
  int axis_ = 0;
};

}  // namespace

Tensor subscript(const Tensor& x, nb::handle key) {
  std::vector<Item> items;
  if (nb::isinstance<nb::tuple>(key)) {
    for (const nb::handle each : key) items.push_back(item_from(each));
  } else {
    items.push_back(item_from(key));
  }
  return Subscript(x, std::move(items)).apply();
}

}  // namespace weft::python
