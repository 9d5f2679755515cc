#pragma once

// The optimizers, with PyTorch's formulas and defaults.

#include <weft/optim/optimizer.h>

namespace weft::optim {

struct SgdOptions {
  double lr = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

/// Stochastic gradient descent.
class Sgd final : public Optimizer {
 public:
  explicit Sgd(Parameters module, const SgdOptions& options = {}, const Controls& controls = {});

 private:
  Tensor step(std::size_t index, const Tensor& value, const Tensor& gradient,
              const Tensor& lr) override;

  SgdOptions options_;
  std::vector<Variable> velocities_;
};

/// What Adam and its relatives share: running means of the gradient and of its square.
class WithMoments : public Optimizer {
 protected:
  struct Rates {
    double beta1, beta2, eps;
  };

  WithMoments(const char* name, Parameters module, double lr, double weight_decay, Rates rates,
              const Controls& controls);
  /// Takes in the gradient. Gives the mean over the root of the mean square, times an f64 scalar.
  Tensor direction(std::size_t index, const Tensor& gradient, const Tensor& factor);

 private:
  Rates rates_;
  std::vector<Variable> steps_, means_, mean_squares_;
};

struct AdamOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0;
};

/// Weight decay is added to the gradient.
class Adam final : public WithMoments {
 public:
  explicit Adam(Parameters module, const AdamOptions& options = {}, const Controls& controls = {});

 private:
  Tensor step(std::size_t index, const Tensor& value, const Tensor& gradient,
              const Tensor& lr) override;
};

struct AdamWOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 1e-2;
};

/// Adam with decoupled weight decay.
class AdamW final : public WithMoments {
 public:
  explicit AdamW(Parameters module, const AdamWOptions& options = {},
                 const Controls& controls = {});

 private:
  Tensor step(std::size_t index, const Tensor& value, const Tensor& gradient,
              const Tensor& lr) override;
};

struct LambOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-6;
  double weight_decay = 1e-2;
};

/// AdamW's update, scaled to the norm of each variable (You and others, 2020). It suits large
/// batches.
class Lamb final : public WithMoments {
 public:
  explicit Lamb(Parameters module, const LambOptions& options = {}, const Controls& controls = {});

 private:
  Tensor step(std::size_t index, const Tensor& value, const Tensor& gradient,
              const Tensor& lr) override;
};

struct RmsPropOptions {
  double lr = 1e-2;
  double alpha = 0.99;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  bool centered = false;
};

/// Divides by the root of a running mean of the gradient's square.
class RmsProp final : public Optimizer {
 public:
  explicit RmsProp(Parameters module, const RmsPropOptions& options = {},
                   const Controls& controls = {});

 private:
  Tensor step(std::size_t index, const Tensor& value, const Tensor& gradient,
              const Tensor& lr) override;

  RmsPropOptions options_;
  std::vector<Variable> mean_squares_, means_, velocities_;
};

struct AdagradOptions {
  double lr = 1e-2;
  double lr_decay = 0;
  double weight_decay = 0;
  double initial_accumulator_value = 0;
  double eps = 1e-10;
};

/// Divides by the root of the sum of all the gradient's squares.
class Adagrad final : public Optimizer {
 public:
  explicit Adagrad(Parameters module, const AdagradOptions& options = {},
                   const Controls& controls = {});

 private:
  Tensor step(std::size_t index, const Tensor& value, const Tensor& gradient,
              const Tensor& lr) override;

  AdagradOptions options_;
  std::vector<Variable> steps_, sums_;
};

struct AdadeltaOptions {
  double lr = 1;
  double rho = 0.9;
  double eps = 1e-6;
  double weight_decay = 0;
};

/// Scales the gradient by the size of recent moves over that of recent gradients.
class Adadelta final : public Optimizer {
 public:
  explicit Adadelta(Parameters module, const AdadeltaOptions& options = {},
                    const Controls& controls = {});

 private:
  Tensor step(std::size_t index, const Tensor& value, const Tensor& gradient,
              const Tensor& lr) override;

  AdadeltaOptions options_;
  std::vector<Variable> mean_squares_, move_squares_;
};

}  // namespace weft::optim
