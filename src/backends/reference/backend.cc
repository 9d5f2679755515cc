#include "backends/reference/backend.h"

namespace weft::reference {
namespace {

class Reference final : public plan::Backend {
 public:
  const std::string& name() const override { return name_; }
  std::string features() const override { return "naive loops, for checking other devices"; }

  passes::Target target() const override {
    return {.implements = [](const ir::Fused&, std::span<const Tensor>) { return false; },
            .optimizes = false};
  }

  std::unique_ptr<plan::Executable> prepare(const plan::Plan& plan) const override {
    return host::prepare(plan, prepare_kernel);
  }

 private:
  std::string name_ = "reference";
};

}  // namespace

const plan::Backend& backend() {
  static const auto* const instance = new Reference;
  return *instance;
}

}  // namespace weft::reference
