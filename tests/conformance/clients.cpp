#include "clients.hpp"

#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <sstream>

namespace kiln::test {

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
