#pragma once

#include <weft/mode.h>
#include <weft/module.h>

#include <memory>
#include <optional>
#include <vector>

namespace weft::nn {

/// Layers in a row, whose variables have names such as "0.weight". A layer is anything that takes
/// `(x)` or `(x, mode)` to a tensor: a module, a function such as `relu`, or a lambda.
/// A module that a lambda refers to is not part of it, and does not train with it.
class Sequential {
 public:
  Sequential() = default;
  template <class... Layers>
  explicit Sequential(Layers... layers) {
    (push_back(std::move(layers)), ...);
  }

  template <class Layer>
  void push_back(Layer layer) {
    layers_.push_back(std::make_unique<Holder<Layer>>(std::move(layer)));
  }

  std::size_t size() const { return layers_.size(); }
  /// The layer must have this type.
  template <class Layer>
  Layer& at(std::size_t index) {
    auto* holder = index < size() ? dynamic_cast<Holder<Layer>*>(layers_[index].get()) : nullptr;
    if (holder == nullptr) refuse_index(index);
    return holder->layer;
  }

  Tensor operator()(const Tensor& x, Mode mode) const { return run(x, mode); }
  /// An error if a layer needs the mode.
  Tensor operator()(const Tensor& x) const { return run(x, std::nullopt); }

  std::tuple<std::vector<NamedVariable>> weft_fields() const;
  static constexpr bool kNamesItsVariables = true;

 private:
  struct AnyLayer {
    virtual ~AnyLayer() = default;
    /// Nothing if it needs the mode, and there is none.
    virtual std::optional<Tensor> run(const Tensor& x, std::optional<Mode> mode) const = 0;
    virtual void collect(const std::string& path, std::vector<NamedVariable>& found) const = 0;
  };

  template <class Layer>
  struct Holder final : AnyLayer {
    static constexpr bool kTakesMode = std::is_invocable_r_v<Tensor, const Layer&, Tensor, Mode>,
                          kRunsAlone = std::is_invocable_r_v<Tensor, const Layer&, Tensor>;
    static_assert(kTakesMode || kRunsAlone,
                  "weft: a layer takes (x) or (x, mode) to a tensor. Wrap another function in a "
                  "lambda, and another module in a struct with WEFT_FIELDS");
    static_assert(detail::HasFields<Layer> || std::is_copy_constructible_v<Layer>,
                  "weft: a layer that owns variables needs WEFT_FIELDS, or they would not train");

    explicit Holder(Layer held) : layer(std::move(held)) {}

    std::optional<Tensor> run(const Tensor& x, std::optional<Mode> mode) const override {
      if constexpr (kTakesMode) {
        if (mode) return layer(x, *mode);
      }
      if constexpr (kRunsAlone) return layer(x);
      return std::nullopt;
    }

    void collect(const std::string& path, std::vector<NamedVariable>& found) const override {
      if constexpr (detail::HasFields<Layer>) detail::collect_variables(layer, path, found);
    }

    Layer layer;
  };

  Tensor run(Tensor x, std::optional<Mode> mode) const;
  [[noreturn]] void refuse_index(std::size_t index) const;

  std::vector<std::unique_ptr<AnyLayer>> layers_;
};

}  // namespace weft::nn
