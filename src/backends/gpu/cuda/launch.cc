#include "backends/gpu/cuda/launch.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "core/error.h"

namespace weft::gpu::cuda {
namespace {

class Kernel final : public Pipeline {
 public:
  Kernel(const Context& context, int threads) : context_(context), threads_(threads) {}
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;

  ~Kernel() override {
    if (module_ == nullptr) return;
    const Current current(context_);
    api().cuStreamSynchronize(context_.queue());
    api().cuModuleUnload(module_);
  }

  void load(const std::string& binary) {
    context_.call(api().cuModuleLoadData, &module_, binary.c_str());
    context_.call(api().cuModuleGetFunction, &function_, module_, "weft_kernel");
  }

  void enqueue(CUstream stream, const Launch& launch, bool starts_early) const {
    if (launch.groups > std::numeric_limits<int>::max())
      fail(context_.name(), "cannot run {} groups of threads in one kernel", launch.groups);
    CUlaunchAttribute early{};
    early.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    early.value.programmaticStreamSerializationAllowed = 1;

    CUlaunchConfig config{};
    config.gridDimX = std::max<std::int64_t>(launch.groups, 1);
    config.blockDimX = threads_;
    config.gridDimY = config.gridDimZ = config.blockDimY = config.blockDimZ = 1;
    config.hStream = stream;
    config.attrs = &early;
    config.numAttrs = starts_early ? 1 : 0;

    Address arguments = launch.arguments;
    void* parameter = &arguments;
    context_.call(api().cuLaunchKernelEx, &config, function_, &parameter, nullptr);
  }

 private:
  const Context& context_;
  int threads_;
  CUmodule module_ = nullptr;
  CUfunction function_ = nullptr;
};

Operands operands_of(const Call& call, const std::vector<Address>& addresses) {
  const auto at = [&](std::size_t i) {
    return i < addresses.size() ? std::bit_cast<void*>(addresses[i]) : nullptr;
  };
  if (call.adds_bias()) return {at(0), at(1), at(2), at(3), at(4)};
  return {at(0), at(1), nullptr, at(2), at(3)};
}

}  // namespace

std::unique_ptr<Pipeline> load_kernel(const Context& context, const std::string& binary,
                                      int threads) {
  auto kernel = std::make_unique<Kernel>(context, threads);
  kernel->load(binary);
  return kernel;
}

void enqueue(CUstream stream, const Launch& launch, bool starts_early) {
  if (launch.call == nullptr) {
    static_cast<const Kernel&>(*launch.pipeline).enqueue(stream, launch, starts_early);
  } else {
    const auto& call = static_cast<const Call&>(*launch.call);
    call.enqueue(stream, operands_of(call, launch.operands));
  }
}

}  // namespace weft::gpu::cuda
