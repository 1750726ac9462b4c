#include "clients.hpp"

#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <sstream>

namespace kiln::test {

namespace {

/// Leaves the types, but shared memory is then an array of words, and only 128 bytes of arguments are pushed.
void mask_vulkan_features(Target& target) {
  for (const Feature feature : {Feature::atomics_64bit, Feature::f32_atomic_add, Feature::f64_atomic_add,
                                Feature::f16_casts, Feature::subnormal_casts}) {
    target.features.set(feature, false);
  }
  for (const std::string_view option : {"aliased_shared", "push_256", "reconvergence"}) {
    if (const auto at = target.options.find(option); at != std::string::npos) target.options.erase(at, option.size());
  }
}

}  // namespace

Client adjusted(const Client& client, const std::function<void(Target&)>& adjust) {
  return Client(client.name(), {.adjust_target = [&](Target& target) { adjust(target = client.target()); }});
}

Client lowering_interpreter(bool has_features) {
  const Client interpreter = device_or_skip("interpreter");
  label_failures(has_features ? "after the passes" : "after the passes, with no optional features");
  return adjusted(interpreter, [&](Target& target) {
    target.features.set(Feature::sanitizer, false);
    if (!has_features) drop_optional_features(target);
  });
}

Client each_client() {
  const Client device = each_device();
  if (device.target().backend == "vulkan" && GENERATE(false, true)) {
    label_failures("with no optional features");
    return adjusted(device, mask_vulkan_features);
  }
  if (device.target().backend != "interpreter") return device;
  const int form = GENERATE(0, 1, 2);
  return form == 0 ? device : lowering_interpreter(form == 1);
}

std::string standard_output_of(const std::function<void()>& action) {
  struct Redirection {
    explicit Redirection(const std::filesystem::path& path) : file(std::fopen(path.c_str(), "w")) {
      std::fflush(stdout);
      dup2(fileno(file), STDOUT_FILENO);
    }
    ~Redirection() {
      std::fflush(stdout);
      dup2(original, STDOUT_FILENO);
      close(original);
      std::fclose(file);
    }
    std::FILE* file;
    int original = dup(STDOUT_FILENO);
  };
  const std::filesystem::path path = temporary_folder() / "output";
  {
    const Redirection redirection(path);
    action();
  }
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

}  // namespace kiln::test
