// A device that does nothing, so that library calls can show their kernels for a target that is not there.

#include "context.hpp"

namespace kiln {
namespace {

class NullMarker final : public Marker {
 public:
  bool is_reached() override { return true; }
  void wait() override {}
  double seconds_since(Marker& /*start*/) override { return 0; }
};

class NullQueue final : public Queue {
 public:
  void launch(const Dispatch& /*dispatch*/) override {}
  void copy(const Region& /*from*/, const Region& /*to*/) override {}
  void zero(const Region& /*region*/) override {}
  std::unique_ptr<Marker> mark(Timing /*timing*/) override { return std::make_unique<NullMarker>(); }
  void wait_for(Marker& /*marker*/) override {}
  void synchronize() override {}
};

class NullDevice final : public Device {
 public:
  explicit NullDevice(Target target) : target_(std::move(target)) {}

  const Target& target() const override { return target_; }
  /// Addresses are distinct, since what a kernel may assume depends on which tensors overlap.
  std::unique_ptr<Memory> allocate(i64 bytes, MemoryKind /*kind*/) override {
    auto memory = std::make_unique<Memory>();
    memory->address = next_address_.fetch_add(round_up(bytes, Memory::alignment));
    memory->bytes = bytes;
    return memory;
  }
  std::unique_ptr<Module> load(std::string_view /*binary*/, const ir::Function& /*function*/) override {
    return nullptr;
  }
  std::unique_ptr<Queue> make_queue() override { return std::make_unique<NullQueue>(); }

 private:
  Target target_;
  std::atomic<Address> next_address_ = Memory::alignment;
};

}  // namespace

Client Client::dry_run(const Target& target, std::function<void(const ir::Function&)> observe) {
  return std::make_shared<detail::Context>(detail::Context::Setup{.name = target.name(),
                                                                  .info = {"a dry run"},
                                                                  .device = std::make_unique<NullDevice>(target),
                                                                  .target = target,
                                                                  .observe = std::move(observe),
                                                                  .cache_folder = ""})
      ->open_stream();
}

}  // namespace kiln
