#pragma once

#include <string>
#include <type_traits>

#include "ir/primitives.h"

namespace weft::ir {

/// Bytes that are equal exactly when the things added to them are, for use in hash tables.
class Key {
 public:
  template <class T>
  void add(const T& value) {
    if constexpr (std::same_as<T, Dim> && !std::has_unique_object_representations_v<T>) {
      // With 32-bit pointers it has padding.
      add(value.factor());
      add(value.names());
    } else if constexpr (std::is_trivially_copyable_v<T> && !requires { value.fields(); }) {
      static_assert(std::has_unique_object_representations_v<T>);
      // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer stands for what it identifies.
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof(T));
    } else if constexpr (requires { value.fields(); }) {
      std::apply([&](const auto&... fields) { (add(fields), ...); }, value.fields());
    } else {
      add(static_cast<std::uint32_t>(value.end() - value.begin()));
      for (const auto& element : value) add(element);
    }
  }

  void add(const TensorType& type) {
    add(type.dtype);
    add(type.shape);
  }

  void add(const Primitive& op) {
    add(static_cast<std::uint8_t>(op.index()));
    std::visit([&](const auto& alternative) { add(alternative); }, op);
  }

  void add(const Function& function);
  void add(const std::shared_ptr<const Function>& body) { add(*body); }
  void add(const decltype(Callback::fn)& fn) {
    if (tells_callbacks_apart) add(fn.get());
  }

  void clear() { bytes_.clear(); }
  const std::string& bytes() const { return bytes_; }

  bool tells_callbacks_apart = true;

 private:
  std::string bytes_;
};

}  // namespace weft::ir
