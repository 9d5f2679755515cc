// A physics-informed network. It finds the motion u(t) of a damped spring from its equation alone:
//
//     u'' + 2 d u' + (d^2 + w^2) u = 0,    u(0) = 1,    u'(0) = -d

#include <weft/weft.h>

#include <cstdio>

using namespace weft;

namespace {

constexpr double kDamping = 1.5, kFrequency = 12;
constexpr double kStiffness = kDamping * kDamping + kFrequency * kFrequency;

/// Each output depends on one time only, so the gradient of their sum holds each one's derivative.
template <class Fn>
auto derivative(Fn fn) {
  return grad([fn](const Tensor& t) { return sum(fn(t)); });
}

struct Motion {
  nn::Linear first{1, 24}, second{24, 24}, last{24, 1};
  WEFT_FIELDS(first, second, last)

  Tensor operator()(const Tensor& t) const { return last(tanh(second(tanh(first(6 * t - 3))))); }
};

/// How far the motion is from obeying the equation at these times, and from starting as it should.
Tensor physics_loss(const Motion& motion, const Tensor& t) {
  const auto position = [&](const Tensor& times) { return motion(times); };
  const auto velocity = derivative(position);
  const auto acceleration = derivative(velocity);
  const Tensor residual = (acceleration(t) + 2 * kDamping * velocity(t)) / kStiffness + position(t);
  const Tensor start = zeros({1, 1}, t.dtype());
  const Tensor wrong_start =
      square(position(start) - 1) + square((velocity(start) + kDamping) / kFrequency);
  return mean(square(residual)) + 0.1 * sum(wrong_start);
}

Tensor times(int count) { return unsqueeze(linspace(0, 1, count, DType::f64), 1); }

void print_error(const char* stage, const Motion& motion) {
  const Tensor t = times(1000);
  const Tensor exact = exp(-kDamping * t) * cos(kFrequency * t);
  std::printf("largest error %s: %.1e\n", stage, amax(abs(motion(t) - exact)).item<double>());
}

}  // namespace

int main() {
  Motion motion;
  nn::to(motion, DType::f64);  // In f32, rounding would stop L-BFGS early.
  const Tensor t = times(64);
  const auto loss = [&] { return physics_loss(motion, t); };
  print_error("at first", motion);

  // Adam finds the right valley, and L-BFGS its bottom.
  optim::Adam adam(motion, {.lr = 0.01});
  const auto step = compile([&] { return adam.minimize(loss); });
  for (int i = 0; i < 500; ++i) step();
  print_error("after Adam", motion);

  optim::Lbfgs lbfgs(motion, {.max_iter = 500, .tolerance_change = 1e-14, .history_size = 50});
  lbfgs.minimize(loss);
  print_error("after L-BFGS", motion);
}
