#include "harness.hpp"
#include "runtime/src/cache_file.hpp"

// No mutation keeps a checksum right, so the input is also read as the body of an entry that has a sound one.
bool read_input(std::string_view input) {
  using namespace kiln::detail;
  const std::string file = "kiln-entry 1\n" + to_string(kiln::digest(input)) + "\n" + std::string(input);
  if (const std::optional<ParsedEntry> entry = parse_entry(file)) {
    return is_key(entry->entry.key) &&
           must([&] { return parse_bundle(format_bundle({file, file}), "input").size() == 2; });
  }
  return parse_bundle(input, "input").size() <= input.size();
}
