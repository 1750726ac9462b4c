#include "runtime/support.hpp"

#include <cstring>
#include <deque>
#include <utility>

#include "kiln/runtime/backend.hpp"

namespace kiln::test {
namespace {

struct Backlog {
  void run_until(std::size_t count) {
    while (done < count) std::exchange(commands[done++], {})();
  }

  std::deque<std::function<void()>> commands;
  std::size_t done = 0;
};

struct LazyMarker final : Marker {
  explicit LazyMarker(std::shared_ptr<Backlog> work) : backlog(std::move(work)), count(backlog->commands.size()) {}

  bool is_reached() override { return backlog->done >= count; }
  void wait() override { backlog->run_until(count); }
  double seconds_since(Marker& /*start*/) override { return 0; }

  std::shared_ptr<Backlog> backlog;
  std::size_t count;
};

std::byte* bytes_of(const Region& region) {
  return reinterpret_cast<std::byte*>(region.memory->address) + region.offset;  // NOLINT(performance-no-int-to-ptr)
}

struct LazyQueue final : Queue {
  void launch(const Dispatch& /*dispatch*/) override { FAIL("the lazy device runs no kernels"); }
  void copy(const Region& from, const Region& to) override {
    backlog->commands.emplace_back([=] { std::memcpy(bytes_of(to), bytes_of(from), to.bytes); });
  }
  void zero(const Region& region) override {
    backlog->commands.emplace_back([=] { std::memset(bytes_of(region), 0, region.bytes); });
  }
  std::unique_ptr<Marker> mark(Timing /*timing*/) override { return std::make_unique<LazyMarker>(backlog); }
  void wait_for(Marker& marker) override {
    backlog->commands.emplace_back([other = static_cast<LazyMarker&>(marker)]() mutable { other.wait(); });
  }
  void synchronize() override { backlog->run_until(backlog->commands.size()); }

  std::shared_ptr<Backlog> backlog = std::make_shared<Backlog>();
};

struct LazyMemory final : Memory {
  LazyMemory(i64 size, MemoryKind kind, i64& total) : storage(size), total(total) {
    address = reinterpret_cast<Address>(storage.data());
    host = kind == MemoryKind::host ? storage.data() : nullptr;
    bytes = size;
    total += size;
  }
  ~LazyMemory() override { total -= bytes; }

  std::vector<std::byte> storage;
  i64& total;
};

struct LazyDevice final : Device {
  const Target& target() const override { return description; }
  std::unique_ptr<Memory> allocate(i64 bytes, MemoryKind kind) override {
    if (kind == MemoryKind::device && device_bytes + bytes > 1 << 20)
      throw Error(ErrorKind::out_of_memory, "it is full");
    return std::make_unique<LazyMemory>(bytes, kind, kind == MemoryKind::device ? device_bytes : host_bytes);
  }
  std::unique_ptr<Memory> adopt_memory(void* pointer, i64 bytes) override {
    auto memory = std::make_unique<Memory>();
    memory->address = reinterpret_cast<Address>(pointer);
    memory->bytes = bytes;
    return memory;
  }
  std::unique_ptr<Module> load(std::string_view /*binary*/, const ir::Function& /*function*/) override { return {}; }
  std::unique_ptr<Queue> make_queue() override { return std::make_unique<LazyQueue>(); }

  Target description{"lazy", "any"};
  i64 device_bytes = 0, host_bytes = 0;
};

struct LazyBackend final : Backend, CodeGenerator {
  std::string name() const override { return "lazy"; }
  const CodeGenerator& code_generator() override { return *this; }
  std::vector<DeviceInfo> devices() override { return {{"a lazy device"}}; }
  std::unique_ptr<Device> open(int /*index*/) override { return std::make_unique<LazyDevice>(); }

  std::string version() const override { return "1"; }
  std::vector<Target> targets() const override { return {}; }
  std::string compile(const ir::Function& /*function*/, const Target& /*target*/) const override { return {}; }
  std::vector<std::string> formats() const override { return {}; }
  std::string emit(const ir::Function&, const Target&, std::string_view) const override { return {}; }
};

}  // namespace

Client lazy_client() {
  [[maybe_unused]] static const bool registered = (register_backend(std::make_unique<LazyBackend>()), true);
  return Client("lazy", {.cache_folder = ""});
}

}  // namespace kiln::test
