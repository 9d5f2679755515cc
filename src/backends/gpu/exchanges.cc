#include "backends/gpu/exchanges.h"

#include <algorithm>

#include "ir/node.h"

namespace weft::gpu {
namespace {

const ir::Collective& collective_of(const plan::Kernel& kernel) {
  return std::get<plan::Exchange>(kernel.op).collective;
}

}  // namespace

Exchanges::Ticket Exchanges::start(const plan::Kernel& kernel, Address input) {
  const auto& [transport, exchange, shape] = collective_of(kernel);
  const TensorType type{kernel.inputs[0].dtype, kernel.inputs[0].shape()};
  const std::size_t bytes = ir::bytes_in(type);
  std::call_once(linked_, [&, to = transport] { link_ = driver_.link(*to); });
  if (!link_ || bytes == 0) {
    std::vector<std::byte> elements(bytes);
    driver_.download(elements, input);
    faults_.report_to_this_thread();
    return transport->start(exchange, type, elements.data());
  }
  const Ticket ticket = transport->start(exchange, type, nullptr);
  // The link would wait for ever for a rank that does something else. Only the host waits here.
  transport->finish(ticket, nullptr);
  Underway underway{pool_.take(bytes), pool_.take(ir::bytes_in({type.dtype, shape})), nullptr};
  driver_.copy(*underway.input, input, bytes);
  const std::scoped_lock lock(mutex_);
  underway.await = link_->start(exchange, type, *underway.input, *underway.output);
  underway_.emplace(ticket, std::move(underway));
  return ticket;
}

void Exchanges::finish(const plan::Kernel& kernel, Ticket ticket, Address output) {
  detail::Transport& transport = *collective_of(kernel).transport;
  const auto bytes = static_cast<std::size_t>(kernel.outputs[0].bytes());
  if (!link_ || bytes == 0) {
    std::vector<std::byte> elements(bytes);
    transport.finish(ticket, elements.data());
    if (bytes > 0) driver_.upload(output, elements);
    return;
  }
  const std::scoped_lock lock(mutex_);
  const Underway underway = std::move(underway_.extract(ticket).mapped());
  underway.await();
  driver_.copy(output, *underway.output, bytes);
}

}  // namespace weft::gpu
