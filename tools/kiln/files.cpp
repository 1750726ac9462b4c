#include "files.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "kiln/ir/fail.hpp"
#include "kiln/ir/text.hpp"

namespace kiln::inspector {

namespace fs = std::filesystem;

std::string read_file(const std::string& path, std::size_t max_bytes) {
  const auto check_size = [&](std::size_t size) {
    if (size > max_bytes) fail(ErrorKind::unsupported, "{} is past the limit of {} bytes", path, max_bytes);
  };
  std::ifstream file(path, std::ios::binary);
  if (file && fs::is_regular_file(path)) check_size(fs::file_size(path));
  // In blocks, since a pipe has no size.
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (file) {
    file.read(block.data(), block.size());
    bytes.append(block.data(), file.gcount());
    check_size(bytes.size());
  }
  if (!file.eof()) fail(ErrorKind::invalid_argument, "cannot read {}: {}", path, std::strerror(errno));
  return bytes;
}

void write_file(const std::string& path, std::string_view bytes) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(path, error);
  const bool is_stream = fs::exists(path, error) && !fs::is_regular_file(path, error);
  const std::string draft = is_stream ? path : fmt::format("{}.{}.part", target.string(), getpid());
  std::ofstream file(draft, std::ios::binary);
  file << bytes;
  file.close();
  if (!file) {
    const std::string cause = std::strerror(errno);
    if (!is_stream) fs::remove(draft, error);
    fail(ErrorKind::invalid_argument, "cannot write {}: {}", path, cause);
  }
  if (!is_stream) fs::rename(draft, target);
}

ir::Function read_kernel(const std::string& path) { return ir::parse(read_file(path, ir::max_text_bytes), path); }

std::vector<std::string> source_lines(const std::string& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error) || fs::file_size(path) > ir::max_text_bytes || !std::ifstream(path)) return {};
  const std::string bytes = read_file(path, ir::max_text_bytes);
  std::string_view text = bytes;
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<std::string> lines;
  while (!text.empty()) {
    text.remove_prefix(lines.emplace_back(text.substr(0, text.find_first_of("\r\n"))).size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  }
  return lines;
}

std::string explain(const Error& error) {
  constexpr std::size_t longest_shown = 400;
  const std::vector<std::string> lines = source_lines(std::string(error.file()));
  if (error.line() < 1 || error.line() > std::ssize(lines)) return error.what();
  const std::string& line = lines[error.line() - 1];
  const auto is_control = [](unsigned char byte) { return byte < ' ' && byte != '\t'; };
  if (line.size() > longest_shown || std::ranges::any_of(line, is_control)) return error.what();

  // Tabs are kept, and the later bytes of a UTF-8 character take no room.
  std::string indent;
  for (const char byte : line.substr(0, error.column() > 0 ? error.column() - 1 : line.find_first_not_of(" \t"))) {
    if ((byte & 0xc0) != 0x80) indent += byte == '\t' ? '\t' : ' ';
  }
  return fmt::format("{}\n{}\n{}^", error.what(), line, indent);
}

}  // namespace kiln::inspector
