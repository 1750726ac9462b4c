// Splits the text form into tokens, and words errors with the place of the current one.
#pragma once

#include <string>
#include <string_view>

#include "kiln/ir/fail.hpp"

namespace kiln::ir {

struct Token {
  enum class Kind { word, string, punctuation, newline, end };

  Kind kind = Kind::newline;
  std::string_view text;  // a string's has its quotes and escapes
  int line = 1;
  int column = 1;
};

class Lexer {
 public:
  Lexer(std::string_view text, const char* file_name);

  const Token& peek() const { return token_; }
  Token take();
  /// Takes the next token if it is this one.
  bool accept(std::string_view text);
  void expect(std::string_view text);
  void skip_newlines();

  Token take_word(std::string_view what);
  std::string take_string();

  Site site(const Token& token) const { return {file_name_, token.line}; }
  [[noreturn]] void refuse(const Token& token, std::string_view cause,
                           ErrorKind kind = ErrorKind::invalid_kernel) const;
  [[noreturn]] void expected(const Token& token, std::string_view what) const;

 private:
  Token scan();

  std::string_view text_;
  const char* file_name_;
  std::size_t position_ = 0;
  std::size_t line_start_ = 0;
  int line_ = 1;
  Token token_;
};

}  // namespace kiln::ir
