#include "backends/gpu/pipelines.h"

#include <weft/device.h>

#include "backends/gpu/disk_cache.h"
#include "backends/host/thread_pool.h"
#include "core/util.h"

namespace weft::gpu {

std::vector<PipelinePtr> Pipelines::load(const std::vector<const Shader*>& shaders) {
  constexpr std::size_t kMostUnused = 2048;
  std::unique_lock lock(mutex_);
  retired_.clear();
  const bool is_crowded = loaded_.size() > in_use_at_last_release_ + kMostUnused;
  std::unordered_map<std::string_view, PipelinePtr> wanted;
  std::vector<const Shader*> missing;
  for (const Shader* shader : shaders) {
    const auto known = loaded_.find(shader->source);
    const bool is_new =
        wanted.emplace(shader->source, known == loaded_.end() ? nullptr : known->second).second;
    if (is_new && known == loaded_.end()) missing.push_back(shader);
  }
  lock.unlock();

  if (is_crowded) release_unused();
  host::parallel_for(std::ssize(missing), num_threads(), [&](std::int64_t i, auto... /*thread*/) {
    const Shader& shader = *missing[i];
    const std::string binary = cached_on_disk(driver_.compiler_identity() + shader.source,
                                              [&] { return driver_.compile(shader.source); });
    wanted.at(shader.source) = driver_.load(binary, shader.threads);
  });

  lock.lock();
  for (const Shader* shader : missing) loaded_.emplace(shader->source, wanted.at(shader->source));
  return map_each(shaders, [&](const Shader* shader) { return wanted.at(shader->source); });
}

void Pipelines::retire(std::shared_ptr<const void> object) {
  const std::scoped_lock lock(mutex_);
  retired_.push_back(std::move(object));
}

void Pipelines::release_unused() {
  const std::scoped_lock lock(mutex_);
  retired_.clear();
  std::erase_if(loaded_, [](const auto& entry) { return entry.second.use_count() == 1; });
  in_use_at_last_release_ = loaded_.size();
}

}  // namespace weft::gpu
