// A library that is opened at run time, and never closed, so that Kiln starts on machines that lack it.
#pragma once

#include <dlfcn.h>

#include <string>

#include "kiln/ir/fail.hpp"

namespace kiln::cuda {

class SharedLibrary {
 public:
  SharedLibrary(const std::string& file, std::string_view what)
      : handle_(dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL)), what_(what) {
    if (handle_ == nullptr) fail(ErrorKind::unavailable, "{} is not installed: {}", what, dlerror());
  }

  /// Converts to the function pointer that it initialises.
  struct Symbol {
    void* address;

    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };

  Symbol operator[](const char* name) const {
    void* address = dlsym(handle_, name);
    if (address == nullptr) fail(ErrorKind::unavailable, "{} is too old: it lacks {}", what_, name);
    return {address};
  }

 private:
  void* handle_;
  std::string_view what_;
};

}  // namespace kiln::cuda
