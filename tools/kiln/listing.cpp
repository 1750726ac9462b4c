#include "listing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>

#include "files.hpp"
#include "kiln/ir/text.hpp"

namespace kiln::inspector {
namespace {

/// Writes each `%N` as the handle of the Nth result. Values stand before any string.
std::string with_handles(std::string_view line, const std::vector<ir::Value>& results) {
  std::string renamed;
  for (std::size_t mark = line.find('%'); mark < line.find('"'); mark = line.find('%')) {
    std::size_t number = 0;
    const char* end = std::from_chars(line.data() + mark + 1, line.end(), number).ptr;
    renamed += fmt::format("{}%{}", line.substr(0, mark), ir::index(results.at(number)));
    line = {end, line.end()};
  }
  return renamed.append(line);
}

std::string_view unindented(std::string_view text) { return text.substr(text.find_first_not_of(' ')); }

/// Keeps the lines that are near a change, and puts a gap in place of each run of the others.
Listing near_changes(const Listing& marked) {
  constexpr std::ptrdiff_t context = 2;
  const auto is_change = [](const Line& line) { return line.text[0] != ' '; };
  Listing kept;
  bool after_gap = false;
  for (auto line = marked.begin(); line != marked.end(); ++line) {
    const auto first = line - std::min(context, line - marked.begin());
    const auto last = line + std::min(context + 1, marked.end() - line);
    const bool is_near = std::any_of(first, last, is_change);
    if (is_near && after_gap && !kept.empty()) kept.push_back({ir::Value::none, "@@"});
    if (is_near) kept.push_back(*line);
    after_gap = !is_near;
  }
  return kept;
}

}  // namespace

Listing list(const ir::Function& function) {
  std::vector<ir::Value> instructions, results;
  walk(function, [&](ir::Value value, const ir::Instruction& instruction) {
    instructions.push_back(value);
    if (instruction.type.kind != ir::Type::Kind::none) results.push_back(value);
  });

  Listing listing;
  std::vector<ir::Value> open;
  auto next = instructions.begin();
  std::istringstream text(ir::print(function));
  for (std::string line; std::getline(text, line);) {
    if (!line.starts_with(' ')) {
      listing.push_back({ir::Value::none, line});
    } else if (unindented(line).starts_with('}')) {
      listing.push_back({open.back(), line});
      if (!line.ends_with('{')) open.pop_back();
    } else {
      listing.push_back({*next, with_handles(line, results), function[*next].site});
      if (line.ends_with('{')) open.push_back(*next);
      ++next;
    }
  }
  return listing;
}

Listing diff(const Listing& before, const Listing& after) {
  const auto key_of = [](const Line& line) { return std::pair(line.owner, unindented(line.text)); };
  const auto keys_of = [&](const Listing& listing) {
    std::set<std::pair<ir::Value, std::string_view>> keys;
    for (const Line& line : listing) keys.insert(key_of(line));
    return keys;
  };
  auto old_keys = keys_of(before);  // of the lines not yet passed
  const auto new_keys = keys_of(after);

  Listing marked;
  const auto mark = [&](char sign, const Line& line) { marked.push_back({line.owner, sign + line.text, line.site}); };
  auto old_line = before.begin();
  const auto drop_old_line = [&] {
    old_keys.erase(key_of(*old_line));
    mark('-', *old_line++);
  };
  for (const Line& line : after) {
    while (old_line != before.end() && !new_keys.contains(key_of(*old_line))) drop_old_line();
    if (!old_keys.contains(key_of(line))) {
      mark('+', line);
      continue;
    }
    while (key_of(*old_line) != key_of(line)) drop_old_line();  // it moved down
    mark(' ', line);
    ++old_line;
  }
  return near_changes(marked);
}

std::string to_string(const Listing& listing, Source source) {
  std::map<std::string, std::vector<std::string>> files;
  const auto comment_on = [&](Site site) {
    const auto [file, is_new] = files.try_emplace(site.file);
    if (is_new) file->second = source_lines(site.file);
    std::string comment = fmt::format("# {}:{}", std::filesystem::path(site.file).filename().string(), site.line);
    if (site.line >= 1 && site.line <= std::ssize(file->second)) {
      const std::string& code = file->second[site.line - 1];
      comment += ": " + code.substr(std::min(code.find_first_not_of(" \t"), code.size()));
    }
    std::ranges::replace_if(comment, [](unsigned char byte) { return byte < ' '; }, ' ');
    return comment;
  };

  std::string text, last_comment;
  for (const Line& line : listing) {
    if (source == Source::show && line.site.file != nullptr) {
      const std::string comment = comment_on(line.site);
      if (comment != last_comment) text += fmt::format("{:{}}{}\n", "", line.text.find_first_not_of("+- "), comment);
      last_comment = comment;
    }
    text += line.text + '\n';
  }
  return text;
}

}  // namespace kiln::inspector
