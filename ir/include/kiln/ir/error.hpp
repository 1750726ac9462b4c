// Every failure in Kiln is a kiln::Error.
//
//   try { y.read<float>(); }
//   catch (const Error& error) { if (error.kind() == ErrorKind::out_of_bounds) std::puts(error.what()); }
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace kiln {

/// A place in the user's source. As a default argument, `Site::here()` is the place of the call.
struct Site {
  const char* file = nullptr;
  int line = 0;

  static constexpr Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) { return {file, line}; }
};

enum class ErrorKind {
  invalid_argument,  // a call was given shapes, types, devices or values that it cannot take
  invalid_kernel,    // a kernel breaks a rule of the language, or a .kir file one of the text form
  unsupported,       // the device lacks a feature, or a limit is passed
  unavailable,       // there is no such backend or device here
  out_of_memory,
  out_of_bounds,  // a kernel made a bad access
  assertion,      // a kernel's assert_that failed
  hazard,         // the interpreter found a race, an uninitialised read, a false assumption or a deadlock
  device,         // the driver failed
  internal,       // a fault in Kiln itself
};

class Error : public std::runtime_error {
 public:
  /// `what()` is "file:line: cause", or the cause alone.
  Error(ErrorKind kind, std::string_view cause, Site site = {}, int column = 0);

  ErrorKind kind() const { return kind_; }
  std::string_view cause() const { return what() + cause_start_; }
  /// Empty, and 0, where no source is to blame.
  std::string_view file() const { return {what(), file_length_}; }
  int line() const { return line_; }
  int column() const { return column_; }

 private:
  ErrorKind kind_;
  int line_;
  int column_;
  std::size_t file_length_;
  std::size_t cause_start_;
};

}  // namespace kiln
