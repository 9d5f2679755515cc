#include "backends/gpu/vulkan/vulkan_driver.h"

#include "backends/gpu/vulkan/compiler.h"
#include "backends/gpu/vulkan/downloader.h"
#include "backends/gpu/vulkan/pipeline.h"
#include "backends/gpu/vulkan/timing.h"
#include "backends/gpu/vulkan/validation.h"

namespace weft::gpu::vulkan {
namespace {

class VulkanDriver final : public Driver {
 public:
  VulkanDriver(const std::string& name, const Adapter& adapter) : device_(name, adapter) {}

  const Capabilities& capabilities() const override { return device_.adapter.capabilities; }

  std::optional<Allocation> allocate(std::size_t bytes) override {
    validate();
    return memory_.try_allocate(bytes, Side::device);
  }

  Allocation allocate_on_host(std::size_t bytes) override {
    validate();
    return memory_.allocate_on_host(bytes);
  }

  void free(const Allocation& allocation) noexcept override { memory_.free(allocation.address); }

  std::string compiler_identity() const override { return glsl_compiler_identity(); }

  std::string compile(const std::string& source) const override {
    validate();
    return compile_glsl(device_.name, source);
  }

  /// The binary says how many threads it has.
  std::unique_ptr<Pipeline> load(const std::string& binary, int /*threads*/) override {
    auto pipeline = std::make_unique<ComputePipeline>(device_, binary);
    validate();
    return pipeline;
  }

  void upload(Address to, std::span<const std::byte> from) override {
    validate();
    if (!from.empty()) queue_.upload(memory_.locate(to, from.size()), from);
  }

  void copy(Address to, Address from, std::size_t bytes) override {
    validate();
    if (bytes > 0) queue_.copy(memory_.locate(to, bytes), memory_.locate(from, bytes), bytes);
  }

  void download(std::span<std::byte> to, Address from) override {
    if (to.empty()) return wait();
    downloader_.download(to, from);
    validate();
  }

  void wait() override {
    queue_.wait_for(queue_.flush());
    validate();
  }

  void run(std::span<const Launch> launches) override {
    validate();
    queue_.run(lay_out(device_, launches));
  }

  std::unique_ptr<Recording> record(std::span<const Launch> launches) override {
    validate();
    return recorder_.record(lay_out(device_, launches));
  }

  void replay(const Recording& recording) override {
    validate();
    queue_.replay(static_cast<const RecordedCommands&>(recording));
  }

  std::vector<double> time(std::span<const Launch> launches) override {
    auto seconds = time_dispatches(device_, queue_, lay_out(device_, launches));
    validate();
    return seconds;
  }

 private:
  void validate() const { report_validation_messages(device_.name); }

  const Device device_;
  Memory memory_{device_};
  Recorder recorder_{device_};
  Queue queue_{device_, memory_};
  Downloader downloader_{memory_, queue_};
};

}  // namespace

std::unique_ptr<Driver> open_driver(const std::string& name, const Adapter& adapter) {
  return std::make_unique<VulkanDriver>(name, adapter);
}

}  // namespace weft::gpu::vulkan
