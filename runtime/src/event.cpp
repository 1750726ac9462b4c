#include "kiln/runtime/event.hpp"

#include <cstring>

#include "context.hpp"
#include "kiln/ir/fail.hpp"

namespace kiln {
namespace {

Tensor start_download(const Tensor& tensor) {
  const Client client = tensor.client();
  client.stream().require_running();
  const Tensor pinned = client.empty_pinned(tensor.dtype(), tensor.shape());
  transfer(tensor.is_contiguous() ? tensor : tensor.copy_to(client), pinned);
  return pinned;
}

}  // namespace

Event::Event(const Client& stream) : stream_(stream), marker_(stream.stream().mark(Timing::on)) {}

bool Event::is_reached() const { return marker_->is_reached(); }
void Event::wait() const { marker_->wait(); }

void Event::hold_back(const Client& stream) const {
  stream.stream().require_running();
  if (stream != stream_) return wait();
  if (&stream.stream() == &stream_.stream()) return;
  stream.stream().submit({}, [&](Queue& queue) { queue.wait_for(*marker_); });
}

double Event::seconds_since(const Event& start) const {
  if (start.stream_ != stream_) {
    fail(ErrorKind::invalid_argument, "events of {} and of {} have no clock in common", start.stream_.name(),
         stream_.name());
  }
  start.wait();
  wait();
  return marker_->seconds_since(*start.marker_);
}

Download::Download(const Tensor& tensor) : pinned_(start_download(tensor)), arrival_(tensor.client()) {}

void Download::get_bytes(void* to) const {
  const void* values = pinned_.host_data();
  if (values != nullptr) std::memcpy(to, values, pinned_.size() * size_of(pinned_.dtype()));
}

}  // namespace kiln
