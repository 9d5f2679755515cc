#pragma once

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace weft::io {

/// Walks the fields of a protobuf message. Damage is a protozero::exception.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  /// Moves to the next field, whether or not the last was read.
  bool next() {
    if (is_unread_) reader_.skip();
    return is_unread_ = reader_.next();
  }
  bool is(protozero::pbf_tag_type number) const { return reader_.tag() == number; }

  std::int64_t integer() { return taking(Wire::varint).get_int64(); }
  float real() { return taking(Wire::fixed32).get_float(); }
  /// A string, or a nested message.
  std::string_view bytes() {
    const protozero::data_view view = taking(Wire::length_delimited).get_view();
    return {view.data(), view.size()};
  }

  // A repeated field may be packed or not, whatever the schema says.

  void append_to(std::vector<std::int64_t>& list) {
    if (!is_packed()) return list.push_back(integer());
    for (const auto each : taking(Wire::length_delimited).get_packed_int64()) list.push_back(each);
  }
  void append_to(std::vector<float>& list) {
    if (!is_packed()) return list.push_back(real());
    for (const auto each : taking(Wire::length_delimited).get_packed_float()) list.push_back(each);
  }
  void append_to(std::vector<double>& list) {
    if (!is_packed()) return list.push_back(taking(Wire::fixed64).get_double());
    for (const auto each : taking(Wire::length_delimited).get_packed_double()) list.push_back(each);
  }

 private:
  using Wire = protozero::pbf_wire_type;

  bool is_packed() const { return reader_.wire_type() == Wire::length_delimited; }

  protozero::pbf_reader& taking(Wire type) {
    if (reader_.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
    is_unread_ = false;
    return reader_;
  }

  protozero::pbf_reader reader_;
  bool is_unread_ = false;
};

}  // namespace weft::io
