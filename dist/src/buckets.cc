#include "buckets.h"

#include <weft/ops.h>

#include <algorithm>
#include <span>

#include "hash.h"
#include "job.h"

namespace weft::dist {
namespace {

using Bucket = std::span<const NamedTensor>;

std::uint64_t bytes_of(const Tensor& x) { return x.numel() * size_of(x.dtype()); }

/// Only the last bucket cannot overlap the backward pass, and each one costs a round of messages.
std::uint64_t usual_bucket_bytes(Bucket all) {
  constexpr std::uint64_t kBuckets = 8, kLeast = 256 << 10, kMost = 32 << 20;
  std::uint64_t total = 0;
  for (const NamedTensor& each : all) total += bytes_of(each.value);
  return std::clamp(total / kBuckets, kLeast, kMost);
}

Bucket first_bucket(Bucket rest, std::uint64_t bucket_bytes) {
  const Tensor& first = rest[0].value;
  std::size_t count = 1;
  for (std::uint64_t bytes = bytes_of(first); count < rest.size() && bytes < bucket_bytes;
       ++count) {
    const Tensor& next = rest[count].value;
    if (next.dtype() != first.dtype() || next.device() != first.device()) break;
    bytes += bytes_of(next);
  }
  return rest.first(count);
}

void exchange_bucket(detail::Exchange exchange, Bucket bucket, std::vector<Tensor>& results) {
  std::vector<Tensor> pieces;
  std::vector<std::int64_t> sizes;
  std::string names;
  for (const auto& [name, value] : bucket) {
    pieces.push_back(reshape(value, {value.numel()}));
    sizes.push_back(value.numel());
    names += name + '\n';
  }
  exchange.tag = hash_of(names);
  pieces = split(detail::collective(job().transport, exchange, concat(pieces)), sizes);
  for (std::size_t i = 0; i < bucket.size(); ++i)
    results.push_back(reshape(pieces[i], bucket[i].value.shape()));
}

}  // namespace

std::vector<Tensor> exchange_in_buckets(detail::Exchange exchange,
                                        const std::vector<NamedTensor>& tensors,
                                        std::optional<std::uint64_t> bucket_bytes) {
  const std::uint64_t bytes = bucket_bytes.value_or(usual_bucket_bytes(tensors));
  std::vector<Tensor> results;
  while (results.size() < tensors.size())
    exchange_bucket(exchange, first_bucket(Bucket(tensors).subspan(results.size()), bytes),
                    results);
  return results;
}

}  // namespace weft::dist
