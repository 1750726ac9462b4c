// The entry of every fuzzer. A reader may refuse its input with a kiln::Error; any other failure is a finding.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "kiln/ir/error.hpp"

/// Reads the input, and tells whether what it read is sound.
bool read_input(std::string_view input);

/// For a step that must not fail once the input is accepted.
auto must(auto step) noexcept { return step(); }

// Each fuzzer is one file, and libFuzzer chooses the name.
// NOLINTNEXTLINE(misc-definitions-in-headers, readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    if (!read_input({reinterpret_cast<const char*>(data), size})) std::abort();
  } catch (const kiln::Error& error) {
    if (error.kind() == kiln::ErrorKind::internal) throw;
  }
  return 0;
}
