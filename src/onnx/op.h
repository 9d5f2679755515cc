#pragma once

// What an importer sees of its node, and the table that lists the importers.

#include <weft/ops.h>

#include <limits>

#include "core/axes.h"
#include "core/error.h"
#include "core/util.h"
#include "onnx/program.h"

namespace weft::onnx {

using std::int64_t;

inline constexpr int64_t kNewestOpset = 29;
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A node while it is replayed. Inputs go by number, and attributes by name.
class Op {
 public:
  Op(const Node& node, std::span<const Value> table) : node_(node), table_(table) {}

  int64_t opset() const { return node_.opset; }
  const Node& node() const { return node_; }

  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  const Value& value(int input) const;
  bool has(int input) const { return value(input).tensor || value(input).sequence; }
  const Tensor& operator[](int input) const;
  /// Undefined if it is left out.
  Tensor optional(int input) const { return has(input) ? (*this)[input] : Tensor(); }
  /// The inputs from `first` on.
  Tensors tensors(int first = 0) const;
  const Tensors& sequence(int input) const;

  // These look at an input's elements, so the operator must list it among its `reads`.
  Ints ints(int input) const;
  std::vector<double> reals(int input) const;
  Scalar scalar(int input) const;
  int64_t integer(int input) const;
  double real(int input) const;

  bool has(const char* name) const { return node_.attributes.contains(name); }
  template <class T>
  const T& get(const char* name) const {
    const T* found = has(name) ? std::get_if<T>(&node_.attributes.find(name)->second) : nullptr;
    if (found == nullptr) fail("its attribute {} is missing or of the wrong type", name);
    return *found;
  }
  int64_t integer(const char* name) const { return get<int64_t>(name); }
  int64_t integer(const char* name, int64_t usual) const {
    return has(name) ? integer(name) : usual;
  }
  /// An integer from 1 to 2^31.
  int64_t count(const char* name, std::optional<int64_t> usual = {}) const;
  bool flag(const char* name, bool usual = false) const {
    return integer(name, usual ? 1 : 0) != 0;
  }
  double real(const char* name, float usual) const { return has(name) ? get<float>(name) : usual; }
  Ints ints(const char* name, const Ints& usual = {}) const {
    return has(name) ? get<Ints>(name) : usual;
  }
  /// One of the choices, and by default the first.
  std::string_view choice(const char* name, std::initializer_list<std::string_view> choices) const;
  DType dtype(const char* name, std::optional<DType> usual = {}) const;
  /// The attribute "axis", counted from the front of x's axes and `extra` more.
  int axis(const Tensor& x, int64_t usual, int extra = 0) const;
  /// A list that was an attribute in earlier opsets, and is an input in later ones.
  std::optional<Ints> setting(const char* name, int input) const;

  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool wants(int output) const {
    return output < output_count() && node_.outputs[output] != kAbsent;
  }

  const Program& body(const char* name) const { return *find_body(name).program; }
  Values run_body(const char* name, Values arguments = {}) const;

  template <class... Args>
  [[noreturn]] static void fail(fmt::format_string<Args...> message, Args&&... args) {
    throw Error(fmt::vformat(text_of_format(message), fmt::make_format_args(args...)));
  }
  [[noreturn]] static void refuse(const std::string& what);

 private:
  const Body& find_body(const char* name) const;
  const Tensor& known(int input) const;

  const Node& node_;
  std::span<const Value> table_;
};

struct Traits {
  static constexpr int kNone = std::numeric_limits<int>::max();

  /// The inputs whose elements decide a shape or a branch.
  std::vector<int> reads = {};
  /// Older versions have other rules, which are not implemented.
  int since = 1;
  /// An input whose elements have no bearing on the results.
  int only_type_of = kNone;
  /// Inputs that are statistics or scales, which training must leave alone.
  std::vector<int> frozen = {};
  /// Any input from this one on, and any of these attributes but as 0, is not implemented.
  int most_inputs = kNone;
  std::vector<const char*> lacks = {};
  /// Names any other setting of the node that is not implemented, or gives null.
  const char* (*lacks_setting)(const Node&) = nullptr;
  bool is_random = false;
  /// Null if it always can be. If not, the node runs uncompiled, and may read any input.
  bool (*can_trace)(const Node&) = nullptr;
};

inline bool never(const Node& /*node*/) { return false; }

struct Operator {
  Operator(const char* op, Tensor (*import)(const Op&), Traits about = {})
      : name(op), traits(std::move(about)), one_(import) {}
  Operator(const char* op, Values (*import)(const Op&), Traits about = {})
      : name(op), traits(std::move(about)), many_(import) {}

  Values apply(const Op& op) const { return one_ != nullptr ? Values{one_(op)} : many_(op); }

  /// With its domain, if that is not the standard one.
  const char* name;
  Traits traits;

 private:
  Tensor (*one_)(const Op&) = nullptr;
  Values (*many_)(const Op&) = nullptr;
};

/// Null if there is no importer.
const Operator* find_operator(const std::string& name);
/// Each thing that keeps the node from running, whatever its inputs.
std::vector<std::string> what_is_lacking(const std::string& name, const Node& node);

/// Whether its elements can be read now, which those of a traced function's arguments cannot.
bool is_known(const Tensor& x);
/// A tensor of one element as a number that is part of the plan, where rewrites can see it.
Tensor as_literal(const Tensor& x);
/// The number, if x is such a one and has rank 0.
std::optional<Scalar> literal_in(const Tensor& x);

}  // namespace weft::onnx
