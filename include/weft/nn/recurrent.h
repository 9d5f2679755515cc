#pragma once

// The input is [steps, batch, features], and the output [steps, batch, directions * units]. A state
// is [layers * directions, batch, units], and zeros if it is not given.

#include <weft/mode.h>
#include <weft/module.h>

#include <cstdint>
#include <vector>

namespace weft::nn {

struct RecurrentOptions {
  std::int64_t layers = 1;
  bool bias = true;
  /// The input and the output have the batch first. The states do not.
  bool batch_first = false;
  /// In training, between layers.
  double dropout = 0;
  bool bidirectional = false;
};

struct RecurrentResult {
  Tensor output, hidden;
  WEFT_FIELDS(output, hidden)
};

struct LstmResult {
  Tensor output, hidden, cell;
  WEFT_FIELDS(output, hidden, cell)
};

/// What the three kinds share. The variables have names such as "weight_ih_l0_reverse".
class Recurrent {
 public:
  WEFT_FIELDS(weights_)
  static constexpr bool kNamesItsVariables = true;

 protected:
  enum class Kind : std::uint8_t { rnn, gru, lstm };

  Recurrent(Kind kind, std::int64_t features, std::int64_t units, const RecurrentOptions& options);
  /// The output, and then the last of each state.
  std::vector<Tensor> run(const Tensor& x, Mode mode, const std::vector<Tensor>& first) const;

 private:
  const char* name() const;
  /// Each state after every step, for one direction of one layer.
  std::vector<Tensor> run_direction(const Tensor& x, std::int64_t number,
                                    const std::vector<Tensor>& first) const;

  Kind kind_;
  std::int64_t units_;
  RecurrentOptions options_;
  std::vector<NamedVariable> weights_;
};

/// Elman's layers, with tanh.
struct RNN : Recurrent {
  RNN(std::int64_t features, std::int64_t units, const RecurrentOptions& options = {});
  RecurrentResult operator()(const Tensor& x, Mode mode, const Tensor& hidden = {}) const;
};

struct GRU : Recurrent {
  GRU(std::int64_t features, std::int64_t units, const RecurrentOptions& options = {});
  RecurrentResult operator()(const Tensor& x, Mode mode, const Tensor& hidden = {}) const;
};

struct LSTM : Recurrent {
  LSTM(std::int64_t features, std::int64_t units, const RecurrentOptions& options = {});
  LstmResult operator()(const Tensor& x, Mode mode, const Tensor& hidden = {},
                        const Tensor& cell = {}) const;
};

}  // namespace weft::nn
