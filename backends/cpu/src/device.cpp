#include "device.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <utility>

#include "allocation.hpp"
#include "isa.hpp"
#include "linker.hpp"
#include "workers.hpp"

namespace kiln::cpu {
namespace {

using Clock = std::chrono::steady_clock;

// Below these, the work is done before a helper could wake.
constexpr std::chrono::microseconds quick_launch{20};
constexpr i64 bytes_for_a_thread = 512 << 10;

/// Rounds to nearest and keeps subnormals for as long as it lives, whatever the application has chosen.
class IeeeMode {
 public:
  IeeeMode() : before_(get()) {
    if (differs()) set(standard);
  }
  IeeeMode(const IeeeMode&) = delete;
  ~IeeeMode() {
    if (differs()) set(before_);
  }

 private:
#ifdef __x86_64__
  static constexpr u32 standard = 0x1f80, status = 0x3f;
  static u32 get() { return __builtin_ia32_stmxcsr(); }
  static void set(u32 mode) { __builtin_ia32_ldmxcsr(mode); }
#else
  static constexpr u32 standard = 0, status = 0;
  static u32 get() { return __builtin_aarch64_get_fpcr(); }
  static void set(u32 mode) { __builtin_aarch64_set_fpcr(mode); }
#endif
  bool differs() const { return (before_ & ~status) != standard; }

  u32 before_;
};

struct CpuModule : Module {
  CpuModule(Linker& linker, std::string_view object) : image(linker, object) {}

  Linker::Image image;
  /// A launch whose groups and bytes add up to no more than this is expected to be quick.
  mutable std::atomic<i64> quick_size = 0;
};

struct CpuMarker : Marker {
  explicit CpuMarker(Timing timing) : time(timing == Timing::on ? Clock::now() : Clock::time_point{}) {}

  bool is_reached() override { return true; }
  void wait() override {}
  double seconds_since(Marker& start) override {
    return std::chrono::duration<double>(time - static_cast<CpuMarker&>(start).time).count();
  }

  Clock::time_point time;
};

class CpuQueue : public Queue {
 public:
  explicit CpuQueue(Workers& workers) : workers_(workers), scratch_(workers.count()) {}

  void launch(const Dispatch& dispatch) override {
    const auto& module = static_cast<const CpuModule&>(*dispatch.module);
    const i64 groups = i64{dispatch.groups[0]} * dispatch.groups[1] * dispatch.groups[2];
    const i64 seats = std::min<i64>(groups, workers_.count());
    reserve_scratch(seats, module.image.scratch_bytes);
    if (seats == 1) return run_groups(dispatch, 0, 0, groups);

    // How long a kernel takes is known only from the times that it ran. If it was quick, it starts alone, and looks
    // at the clock now and then in case this launch is different.
    i64 size = groups, done = 0;
    for (const Dispatch::Use& use : dispatch.uses) size += use.region.bytes;
    const bool starts_alone = size <= module.quick_size.load(std::memory_order_relaxed);
    const Clock::time_point start = Clock::now();
    if (starts_alone) {
      do {
        const i64 stop = std::min(std::max({4 * done, groups / 16, i64{1}}), groups);
        run_groups(dispatch, 0, std::exchange(done, stop), stop);
      } while (done < groups && Clock::now() - start < quick_launch);
    }
    i64 own = done;
    workers_.run(done, groups, [&](int seat, i64 first, i64 stop) {
      run_groups(dispatch, seat, first, stop);
      if (seat == 0) own += stop - first;
    });
    const double own_share = static_cast<double>(own) / static_cast<double>(groups);
    const bool is_quick = Clock::now() - start < own_share * quick_launch;
    if (is_quick != starts_alone) module.quick_size.store(is_quick ? size : 0, std::memory_order_relaxed);
  }

  void copy(const Region& from, const Region& to) override {
    in_parts(to.bytes, [&](i64 offset, i64 bytes) { std::memcpy(start(to) + offset, start(from) + offset, bytes); });
  }

  void zero(const Region& region) override {
    in_parts(region.bytes, [&](i64 offset, i64 bytes) { std::memset(start(region) + offset, 0, bytes); });
  }

  std::unique_ptr<Marker> mark(Timing timing) override { return std::make_unique<CpuMarker>(timing); }
  void wait_for(Marker&) override {}
  void synchronize() override {}

 private:
  static std::byte* start(const Region& region) { return region.memory->host + region.offset; }

  void reserve_scratch(i64 seats, i64 bytes) {
    for (std::unique_ptr<Memory>& memory : std::span(scratch_).first(seats)) {
      if (!memory || memory->bytes < bytes) memory = allocate(std::max(bytes, scratch_alignment), scratch_alignment);
    }
  }

  /// Groups are counted along x first.
  void run_groups(const Dispatch& dispatch, int seat, i64 first, i64 stop) const {
    const Entry entry = static_cast<const CpuModule&>(*dispatch.module).image.entry;
    const i64 width = dispatch.groups[0], height = dispatch.groups[1];
    const IeeeMode mode;
    for (i64 row = first / width; row * width < stop; ++row) {
      entry(dispatch.arguments.data(), scratch_[seat]->host, dispatch.groups.data(),
            std::max<i64>(first - row * width, 0), std::min(stop - row * width, width), row % height, row / height);
    }
  }

  /// A part for each thread, and no more: the C library picks its best method from the size.
  void in_parts(i64 bytes, const auto& work) {
    const i64 parts = std::clamp<i64>(bytes / bytes_for_a_thread, 1, workers_.count());
    const auto edge = [&](i64 part) {
      return part == parts ? bytes : bytes / parts / Memory::alignment * Memory::alignment * part;
    };
    workers_.run(0, parts, [&](int, i64 first, i64 stop) { work(edge(first), edge(stop) - edge(first)); });
  }

  Workers& workers_;
  std::vector<std::unique_ptr<Memory>> scratch_;  // by seat
};

class CpuDevice : public Device {
 public:
  const Target& target() const override { return target_; }

  std::unique_ptr<Memory> allocate(i64 bytes, MemoryKind) override { return cpu::allocate(bytes, Memory::alignment); }
  std::unique_ptr<Memory> adopt_memory(void* pointer, i64 bytes) override { return adopt(pointer, bytes); }

  std::unique_ptr<Module> load(std::string_view binary, const ir::Function&) override {
    return std::make_unique<CpuModule>(linker_, binary);
  }

  std::unique_ptr<Queue> make_queue() override { return std::make_unique<CpuQueue>(workers_); }

 private:
  Target target_ = host_target();
  Linker linker_;
  Workers workers_{target_.cores};
};

}  // namespace

std::unique_ptr<Device> open_device() { return std::make_unique<CpuDevice>(); }

}  // namespace kiln::cpu
