// A whole backend: kernels become C, the system's `cc` compiles them, and one core runs each command on the spot.
#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <kiln/ir/fail.hpp>
#include <kiln/runtime/backend.hpp>
#include <mutex>
#include <sstream>

#include "c_source.hpp"

namespace c_backend {
namespace {

using namespace kiln;
namespace fs = std::filesystem;

constexpr i64 memory_limit = i64{1} << 30;

/// The features are what C has as it is. Kiln rewrites kernels to do without the others.
const Target c_target{
    .backend = "c",
    .architecture = "generic",
    .features = {Feature::f64, Feature::storage_8bit, Feature::storage_16bit, Feature::atomics_64bit,
                 Feature::ieee_arithmetic, Feature::subnormal_casts, Feature::lane_masks, Feature::unaligned_vectors},
    .subgroup_size = 8};

/// A private folder, removed with this object.
class Scratch {
 public:
  Scratch() {
    if (mkdtemp(folder_.data()) == nullptr) fail(ErrorKind::device, "cannot make {}", folder_);
  }
  Scratch(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  std::string path(std::string_view name) const { return fs::path(folder_) / name; }
  std::string write(std::string_view name, std::string_view bytes) const {
    if (!(std::ofstream(path(name)) << bytes << std::flush)) fail(ErrorKind::device, "cannot write {}", path(name));
    return path(name);
  }
  std::string read(std::string_view name) const {
    return (std::stringstream() << std::ifstream(path(name)).rdbuf()).str();
  }

 private:
  std::string folder_ = fs::temp_directory_path() / "kiln-c-XXXXXX";
};

void run_cc(std::vector<std::string> words) {
  words.insert(words.begin(), "cc");
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, "cc", nullptr, nullptr, arguments.data(), environ); error != 0) {
    fail(ErrorKind::unavailable, "the c backend cannot run cc: {}", std::strerror(error));
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) fail(ErrorKind::internal, "cc refused a kernel");
}

class Generator final : public CodeGenerator {
 public:
  std::string version() const override { return "1"; }
  std::vector<Target> targets() const override { return {c_target}; }
  std::vector<std::string> formats() const override { return {"c"}; }
  std::string emit(const ir::Function& function, const Target& target, std::string_view /*format*/) const override {
    return c_source(function, target);
  }

  std::string compile(const ir::Function& function, const Target& target) const override {
    const Scratch scratch;
    run_cc({"-shared", "-fPIC", "-w", "-fwrapv", "-ffp-contract=off", "-fno-strict-aliasing",
            scratch.write("kernel.c", c_source(function, target)), "-lm", "-o", scratch.path("kernel.so")});
    return scratch.read("kernel.so");
  }
};

class SharedObject final : public Module {
 public:
  explicit SharedObject(std::string_view binary)
      : handle_(dlopen(Scratch().write("kernel.so", binary).c_str(), RTLD_NOW)) {
    if (handle_ == nullptr) fail(ErrorKind::device, "{}", dlerror());
    run_grid = reinterpret_cast<RunGrid*>(dlsym(handle_, "run_grid"));
  }
  SharedObject(const SharedObject&) = delete;
  ~SharedObject() override { dlclose(handle_); }

  RunGrid* run_grid;

 private:
  void* handle_;
};

struct HostMemory final : Memory {
  explicit HostMemory(i64 size) {
    if (size <= memory_limit) host = static_cast<std::byte*>(std::aligned_alloc(alignment, round_up(size, alignment)));
    if (host == nullptr)
      fail(ErrorKind::out_of_memory, "cannot allocate {} bytes; the limit is {}", size, memory_limit);
    address = reinterpret_cast<Address>(host);
    bytes = size;
  }
  HostMemory(const HostMemory&) = delete;
  ~HostMemory() override { std::free(host); }
};

struct Moment final : Marker {
  bool is_reached() override { return true; }
  void wait() override {}
  double seconds_since(Marker& start) override {
    return std::chrono::duration<double>(time - static_cast<Moment&>(start).time).count();
  }

  std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
};

class ImmediateQueue final : public Queue {
 public:
  void launch(const Dispatch& dispatch) override {
    static std::mutex running;  // one launch at a time, so that plain accesses can stand for atomics
    const std::scoped_lock lock(running);
    if (!static_cast<const SharedObject*>(dispatch.module)
             ->run_grid(dispatch.arguments.data(), dispatch.groups.data())) {
      fail(ErrorKind::out_of_memory, "there is no memory for a group's threads");
    }
  }
  void copy(const Region& from, const Region& to) override { std::memcpy(start_of(to), start_of(from), to.bytes); }
  void zero(const Region& region) override { std::memset(start_of(region), 0, region.bytes); }

  std::unique_ptr<Marker> mark(Timing /*timing*/) override { return std::make_unique<Moment>(); }
  void wait_for(Marker& /*marker*/) override {}
  void synchronize() override {}

 private:
  static std::byte* start_of(const Region& region) { return region.memory->host + region.offset; }
};

class OneCore final : public Device {
 public:
  const Target& target() const override { return c_target; }
  std::unique_ptr<Memory> allocate(i64 bytes, MemoryKind /*kind*/) override {
    return std::make_unique<HostMemory>(bytes);
  }
  std::unique_ptr<Module> load(std::string_view binary, const ir::Function& /*function*/) override {
    return std::make_unique<SharedObject>(binary);
  }
  std::unique_ptr<Queue> make_queue() override { return std::make_unique<ImmediateQueue>(); }
};

class CBackend final : public Backend {
 public:
  std::string name() const override { return "c"; }
  const CodeGenerator& code_generator() override { return generator_; }
  std::vector<DeviceInfo> devices() override { return {{"One core, through cc", DeviceKind::emulated, memory_limit}}; }
  std::unique_ptr<Device> open(int /*index*/) override { return std::make_unique<OneCore>(); }

 private:
  Generator generator_;
};

}  // namespace
}  // namespace c_backend

extern "C" [[gnu::visibility("default")]] kiln::Plugin kiln_plugin() {
  return {kiln::backend_abi_version, []() -> kiln::Backend* { return new c_backend::CBackend; }};
}
