#include "backends/gpu/cuda/compiler.h"

#include <cuda.h>
#include <fmt/ranges.h>
#include <nvrtc.h>

#include <algorithm>

#include "backends/gpu/cuda/entry.h"
#include "core/error.h"
#include "core/util.h"

namespace weft::gpu::cuda {
namespace {

struct Nvrtc {
  os::SharedLibrary library{"cuda", fmt::format("libnvrtc.so.{}", CUDA_VERSION / 1000)};
  WEFT_ENTRY(nvrtcCompileProgram)
  WEFT_ENTRY(nvrtcCreateProgram)
  WEFT_ENTRY(nvrtcDestroyProgram)
  WEFT_ENTRY(nvrtcGetCUBIN)
  WEFT_ENTRY(nvrtcGetCUBINSize)
  WEFT_ENTRY(nvrtcGetErrorString)
  WEFT_ENTRY(nvrtcGetNumSupportedArchs)
  WEFT_ENTRY(nvrtcGetPTX)
  WEFT_ENTRY(nvrtcGetPTXSize)
  WEFT_ENTRY(nvrtcGetProgramLog)
  WEFT_ENTRY(nvrtcGetProgramLogSize)
  WEFT_ENTRY(nvrtcGetSupportedArchs)
  WEFT_ENTRY(nvrtcVersion)
};

const Nvrtc& nvrtc() {
  static const Nvrtc& opened = *new Nvrtc;
  return opened;
}

void call(const auto& entry, auto... arguments) {
  const nvrtcResult result = entry(arguments...);
  if (result != NVRTC_SUCCESS)
    fail("cuda", "{} failed with {}", entry.name(), nvrtc().nvrtcGetErrorString(result));
}

/// The newest architecture that NVRTC knows and whose PTX the GPU can run.
int nearest_architecture(int compute_capability) {
  int count = 0;
  call(nvrtc().nvrtcGetNumSupportedArchs, &count);
  std::vector<int> known(count);
  call(nvrtc().nvrtcGetSupportedArchs, known.data());
  std::erase_if(known, [&](int architecture) { return architecture > compute_capability; });
  if (known.empty())
    fail("cuda", "compute capability {}.{} is too old for this NVRTC", compute_capability / 10,
         compute_capability % 10);
  return std::ranges::max(known);
}

class Program {
 public:
  explicit Program(const std::string& source) {
    call(nvrtc().nvrtcCreateProgram, &program_, source.c_str(), "kernel.cu", 0, nullptr, nullptr);
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() { nvrtc().nvrtcDestroyProgram(&program_); }

  void compile(const std::vector<std::string>& options) const {
    const auto texts = map_each(options, [](const std::string& text) { return text.c_str(); });
    const nvrtcResult result =
        nvrtc().nvrtcCompileProgram(program_, static_cast<int>(texts.size()), texts.data());
    if (result != NVRTC_SUCCESS)
      fail("cuda", "a kernel did not compile ({}):\n{}", nvrtc().nvrtcGetErrorString(result),
           log());
  }

  std::string cubin() const { return read(nvrtc().nvrtcGetCUBINSize, nvrtc().nvrtcGetCUBIN); }
  std::string ptx() const { return read(nvrtc().nvrtcGetPTXSize, nvrtc().nvrtcGetPTX); }

 private:
  std::string read(const auto& get_size, const auto& get_bytes) const {
    std::size_t size = 0;
    call(get_size, program_, &size);
    std::string bytes(size, '\0');
    call(get_bytes, program_, bytes.data());
    return bytes;
  }

  std::string log() const {
    std::string text = read(nvrtc().nvrtcGetProgramLogSize, nvrtc().nvrtcGetProgramLog);
    std::erase(text, '\0');
    return text;
  }

  nvrtcProgram program_ = nullptr;
};

}  // namespace

Compiler::Compiler(int compute_capability)
    : architecture_(nearest_architecture(compute_capability)),
      makes_cubin_(architecture_ == compute_capability) {
  options_ = {
      fmt::format("--gpu-architecture={}_{}", makes_cubin_ ? "sm" : "compute", architecture_),
      "--std=c++17", "--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false",
      // This spares it from reading declarations that no kernel uses.
      "--minimal",
      // Its own cache would start the driver, and write to the user's home folder.
      "--no-cache"};
}

void Compiler::require_library() { nvrtc(); }

std::string Compiler::identity() const {
  int major = 0;
  int minor = 0;
  call(nvrtc().nvrtcVersion, &major, &minor);
  return fmt::format("NVRTC {}.{} {}", major, minor, fmt::join(options_, " "));
}

std::string Compiler::compile(const std::string& source) const {
  const Program program(source);
  program.compile(options_);
  return makes_cubin_ ? program.cubin() : program.ptx();
}

void Compiler::check(const std::string& source) const {
  std::vector<std::string> options = options_;
  options[0] = fmt::format("--gpu-architecture=compute_{}", architecture_);
  options.emplace_back("--Ofast-compile=max");
  Program(source).compile(options);
}

}  // namespace weft::gpu::cuda
