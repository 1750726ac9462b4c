#include "context.hpp"

#include <pthread.h>

#include <algorithm>
#include <charconv>

#include "kiln/ir/fail.hpp"
#include "kiln/runtime/registry.hpp"

namespace kiln::detail {
namespace {

int parse_index(std::string_view device_name) {
  const std::size_t colon = device_name.find(':');
  if (colon == std::string_view::npos) return 0;
  const char* end = device_name.data() + device_name.size();
  int index = -1;
  if (std::from_chars(device_name.data() + colon + 1, end, index).ptr != end || index < 0) {
    fail(ErrorKind::invalid_argument, "'{}' is not a device: write a backend, as 'cuda', or add a number, as 'cuda:1'",
         device_name);
  }
  return index;
}

std::shared_ptr<Context> open_device(Backend& backend, int index, const std::string& name,
                                     const ClientOptions& options) {
  const std::vector<DeviceInfo> devices = backend.devices();
  if (index >= std::ssize(devices)) {
    fail(ErrorKind::unavailable, "there is no device {}: the {} backend has {}", name, backend.name(), devices.size());
  }
  Context::Setup setup{name, devices[index], backend.open(index)};
  setup.target = setup.device->target();
  if (options.adjust_target) options.adjust_target(setup.target);
  setup.cache_folder = options.cache_folder;
  setup.generator = &backend.code_generator();
  return std::make_shared<Context>(std::move(setup));
}

std::atomic<int> forks = 0;
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { ++forks; });

}  // namespace

int process_generation() { return forks.load(std::memory_order_relaxed); }

std::shared_ptr<Context> Context::open(std::string_view device_name, const ClientOptions& options) {
  const int index = parse_index(device_name);
  Backend& backend = find_backend(device_name.substr(0, device_name.find(':')));
  const std::string name = fmt::format("{}:{}", backend.name(), index);
  if (options.adjust_target || options.cache_folder) return open_device(backend, index, name, options);

  // Never destroyed, since a static's destructor may open a client.
  static auto& mutex = *new std::mutex;
  static auto& shared = *new std::map<std::string, std::weak_ptr<Context>>;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Context> context = shared[name].lock();
  if (!context || context->is_inherited()) shared[name] = context = open_device(backend, index, name, options);
  return context;
}

Context::Context(Setup setup)
    : name(std::move(setup.name)),
      info(std::move(setup.info)),
      device(std::move(setup.device)),
      target(std::move(setup.target)),
      generator(setup.generator),
      observe(std::move(setup.observe)),
      persistence(*this, setup.cache_folder) {}

void Context::require_own_process() const {
  if (is_inherited()) fail(ErrorKind::unsupported, "a forked child cannot use its parent's client of {}", name);
}

std::vector<TimedWork> Context::set_timed(bool timed) {
  const std::scoped_lock lock(mutex_);
  if (timed && timed_) fail(ErrorKind::invalid_argument, "{} is being profiled already", name);
  timed_ = timed;
  std::vector<TimedWork> all;
  for (Stream& stream : streams_) std::ranges::move(stream.set_timed(timed), std::back_inserter(all));
  return all;
}

Client Context::open_stream(std::unique_ptr<Queue> queue, bool adopted) {
  std::unique_lock lock(mutex_);
  if (closed_streams_.empty()) {
    closed_streams_.push_back(&streams_.emplace_back(*this, streams_.size()));
    streams_.back().set_timed(timed_);
  }
  Stream* stream = closed_streams_.back();
  closed_streams_.pop_back();
  lock.unlock();

  stream->open(std::move(queue), adopted);
  return Client(std::shared_ptr<Stream>(stream, [context = shared_from_this()](Stream* unused) {
    if (context->is_inherited()) {
      static auto& abandoned = *new std::vector<std::shared_ptr<Context>>;
      return abandoned.push_back(context);
    }
    unused->close();
    const std::scoped_lock lock(context->mutex_);
    context->closed_streams_.push_back(unused);
  }));
}

i64 Context::launches() {
  const std::scoped_lock lock(mutex_);
  i64 count = 0;
  for (const Stream& stream : streams_) count += stream.launches;
  return count;
}

}  // namespace kiln::detail
