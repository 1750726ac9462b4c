#include "dump.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "environment.hpp"
#include "kiln/ir/fail.hpp"
#include "kiln/ir/text.hpp"

namespace kiln::detail {
namespace {

std::string as_file_name(std::string name) {
  name.resize(std::min<std::size_t>(name.size(), 80));
  std::ranges::replace_if(name, [](unsigned char c) { return c > 127 || std::isalnum(c) == 0; }, '_');
  return name;
}

}  // namespace

void dump_if_asked(const ir::Function& recorded, const ir::Function& lowered, const Digest& digest,
                   const CodeGenerator& generator, const Target& target) {
  const std::filesystem::path folder = environment("KILN_DUMP");
  if (folder.empty()) return;
  const std::string stem =
      fmt::format("{}-{}-{:.8}", as_file_name(recorded.name), as_file_name(target.name()), to_string(digest));
  const auto write = [&](const std::string& extension, const std::string& text) {
    const std::filesystem::path path = folder / (stem + "." + extension);
    if (!(std::ofstream(path, std::ios::binary) << text << std::flush)) {
      fail(ErrorKind::invalid_argument, "cannot write {}", path.string());
    }
  };
  try {
    std::filesystem::create_directories(folder);
    write("kir", ir::print(recorded, ir::Sites::keep));
    write("lowered.kir", ir::print(lowered, ir::Sites::keep));
    for (const std::string& format : generator.formats()) {
      write(as_file_name(format), generator.emit(lowered, target, format));
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "kiln: KILN_DUMP: %s\n", error.what());
  }
}

}  // namespace kiln::detail
