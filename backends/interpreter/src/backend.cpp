// The plugin: a device that looks like a small H100, and runs every command on the spot.

#include <chrono>
#include <mutex>

#include "kiln/ir/text.hpp"
#include "launch.hpp"

namespace kiln::interpreter {
namespace {

/// An element that a kernel may write costs 12 bytes of history.
constexpr i64 max_allocation = i64{256} << 20;

Target make_target() {
  Target target{.backend = "interpreter",
                .architecture = "generic",
                .matrix_shapes = {{16, 16, 16, DType::f16, DType::f32},
                                  {16, 16, 16, DType::bf16, DType::f32},
                                  {16, 16, 32, DType::i8, DType::i32},
                                  {16, 16, 32, DType::u8, DType::i32},
                                  {16, 16, 8, DType::f64, DType::f64}},
                .cores = 4,
                .max_groups = {0x7fff'ffff, 65535, 65535},
                .shared_bytes = 227 << 10,
                .cache_line_bytes = 128,
                .cache_bytes = {256 << 10, 50 << 20, 0}};
  for (int feature = 0; feature < feature_count; ++feature) target.features.set(static_cast<Feature>(feature));
  target.features.set(Feature::opaque_matrices, false);
  return target;
}

/// The function itself is what runs, with the lines of its latest recording, so a binary holds only what matters of the
/// target.
struct Binary {
  static constexpr u8 current_version = 1;

  u8 version = current_version;
  u8 subgroup_size;
  u8 is_lowered;
};

class Generator final : public CodeGenerator {
 public:
  std::string version() const override { return std::to_string(Binary::current_version); }
  std::vector<Target> targets() const override { return {make_target()}; }

  std::string compile(const ir::Function&, const Target& target) const override {
    if (target.has(Feature::opaque_matrices)) fail(ErrorKind::unsupported, "the interpreter has no opaque_matrices");
    const Binary binary{.subgroup_size = static_cast<u8>(target.subgroup_size),
                        .is_lowered = !target.has(Feature::sanitizer)};
    return {reinterpret_cast<const char*>(&binary), sizeof binary};
  }

  std::vector<std::string> formats() const override { return {"resources"}; }
  std::string emit(const ir::Function& function, const Target& target, std::string_view format) const override {
    if (format != "resources") fail(ErrorKind::invalid_argument, "the interpreter emits 'resources', not '{}'", format);
    const Program program(function, target.subgroup_size, false);
    return fmt::format("steps         {}\nregisters     {}\nshared bytes  {}\nlocal bytes   {}\n", program.steps.size(),
                       program.register_rows, ir::shared_bytes(function), program.local_bytes);
  }
};

struct LoadedProgram final : Module {
  LoadedProgram(const ir::Function& function, Binary binary)
      : program(function, binary.subgroup_size, binary.is_lowered != 0) {}

  Program program;
};

class Moment final : public Marker {
 public:
  bool is_reached() override { return true; }
  void wait() override {}
  double seconds_since(Marker& start) override {
    return std::chrono::duration<double>(time_ - static_cast<Moment&>(start).time_).count();
  }

 private:
  std::chrono::steady_clock::time_point time_ = std::chrono::steady_clock::now();
};

class ImmediateQueue final : public Queue {
 public:
  explicit ImmediateQueue(std::mutex& running) : running_(running) {}

  void launch(const Dispatch& dispatch) override {
    const std::lock_guard lock(running_);
    try {
      Launch(static_cast<const LoadedProgram&>(*dispatch.module).program, dispatch).run();
    } catch (const Error&) {
      if (!first_error_) first_error_ = std::current_exception();
      // What a stopped kernel did not get to write would only set off more reports.
      for (const Dispatch::Use& use : dispatch.uses) {
        if (use.writes && use.region.bytes > 0) mark_defined(use.region, true);
      }
    }
  }

  void copy(const Region& from, const Region& to) override {
    const Allocation &source = Allocation::of(from), &destination = Allocation::of(to);
    std::memcpy(destination.data + to.offset, source.data + from.offset, to.bytes);
    if (source.defined && destination.defined) {
      std::memcpy(&destination.defined[to.offset], &source.defined[from.offset], to.bytes);
    } else {
      mark_defined(to, true);
    }
  }

  void zero(const Region& region) override {
    std::memset(Allocation::of(region).data + region.offset, 0, region.bytes);
    mark_defined(region, true);
  }

  void discard(const Region& region) override { mark_defined(region, false); }

  std::unique_ptr<Marker> mark(Timing) override { return std::make_unique<Moment>(); }
  void wait_for(Marker&) override {}
  void synchronize() override {
    if (first_error_) std::rethrow_exception(std::exchange(first_error_, nullptr));
  }

 private:
  static void mark_defined(const Region& region, bool is_defined) {
    const Allocation& allocation = Allocation::of(region);
    if (allocation.defined) std::memset(&allocation.defined[region.offset], is_defined ? 0xff : 0, region.bytes);
  }

  std::mutex& running_;
  std::exception_ptr first_error_;
};

class Machine final : public Device {
 public:
  const Target& target() const override { return target_; }

  std::unique_ptr<Memory> allocate(i64 bytes, MemoryKind kind) override {
    if (bytes > max_allocation) {
      fail(ErrorKind::out_of_memory, "{} bytes are past the interpreter's allocation limit of {}", bytes,
           max_allocation);
    }
    return std::make_unique<Allocation>(bytes, kind);
  }

  std::unique_ptr<Module> load(std::string_view bytes, const ir::Function& function) override {
    Binary binary{};
    if (bytes.size() == sizeof binary) std::memcpy(&binary, bytes.data(), sizeof binary);
    if (binary.version != Binary::current_version || !std::has_single_bit(binary.subgroup_size) ||
        binary.subgroup_size > 64) {
      fail(ErrorKind::device, "the binary of kernel '{}' is not one of this interpreter's", function.name);
    }
    return std::make_unique<LoadedProgram>(function, binary);
  }

  std::unique_ptr<Queue> make_queue() override { return std::make_unique<ImmediateQueue>(running_); }

  void encode_tile_map(const TileMapSpec&, Address address, const Layout& layout, std::byte* map) override {
    static_assert(sizeof(TileMapRecord) <= ir::tile_map_bytes);
    TileMapRecord record{address};
    std::ranges::copy(layout.shape(), record.extents.begin());
    std::ranges::copy(layout.strides(), record.strides.begin());
    std::memcpy(map, &record, sizeof record);
  }

 private:
  Target target_ = make_target();
  std::mutex running_;  // one launch at a time, which makes atomics atomic between streams
};

class Interpreter final : public Backend {
 public:
  std::string name() const override { return "interpreter"; }
  const CodeGenerator& code_generator() override { return generator_; }
  std::vector<DeviceInfo> devices() override {
    return {{"Kiln's interpreter and sanitizer", DeviceKind::emulated, 4 * max_allocation}};
  }
  std::unique_ptr<Device> open(int index) override {
    if (index != 0)
      fail(ErrorKind::unavailable, "the interpreter has one device, so there is no interpreter:{}", index);
    return std::make_unique<Machine>();
  }

 private:
  Generator generator_;
};

}  // namespace
}  // namespace kiln::interpreter

extern "C" [[gnu::visibility("default")]] kiln::Plugin kiln_plugin() {
  return {kiln::backend_abi_version, []() -> kiln::Backend* { return new kiln::interpreter::Interpreter; }};
}
