#include "kiln/runtime/call.hpp"

#include <atomic>
#include <cctype>

namespace kiln::detail {

u64 unique_number() {
  static std::atomic<u64> last = 0;
  return ++last;
}

std::string kernel_name(std::string_view spelling) {
  // GCC writes "... [with auto Function = app::scale<float>]" or "... [with Function = main()::<lambda(int)>]".
  // The name is the last word that stands in no brackets.
  std::string name = "lambda", word;
  int depth = 0;
  for (const char c : spelling.substr(spelling.find('=') + 1)) {
    if (depth == 0 && (std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || (c & 0x80) != 0)) {
      word += c;
      continue;
    }
    if (!word.empty() && word != "const" && word != "mutable" && word != "operator") name = word;
    word.clear();
    if (c == '(' || c == '<' || c == '{') ++depth;
    if (c == ')' || c == '>' || c == '}') --depth;
  }
  return name;
}

}  // namespace kiln::detail
