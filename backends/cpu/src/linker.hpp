// Loads compiled kernels into the process, through LLVM's ORC.
#pragma once

#include <llvm-c/LLJIT.h>

#include <mutex>
#include <string_view>
#include <vector>

#include "entry.hpp"
#include "llvm.hpp"

namespace kiln::cpu {

class Linker {
 public:
  /// A kernel's code, which stays loaded for as long as this lives.
  class Image {
   public:
    Image(Linker& linker, std::string_view object);

    Entry entry = nullptr;
    i64 scratch_bytes = 0;

   private:
    struct Release {
      Linker* linker;
      void operator()(LLVMOrcJITDylibRef library) const { linker->release(library); }
    };
    std::unique_ptr<std::remove_pointer_t<LLVMOrcJITDylibRef>, Release> library_;
  };

  Linker();

 private:
  // Every kernel exports the same names, so each needs a library of its own. Emptied ones are used again.
  LLVMOrcJITDylibRef acquire();
  void release(LLVMOrcJITDylibRef library);
  u64 find(LLVMOrcJITDylibRef library, const char* name);

  Owned<LLVMOrcLLJITRef, LLVMOrcDisposeLLJIT> jit_;
  std::mutex mutex_;
  std::vector<LLVMOrcJITDylibRef> idle_;
  int library_count_ = 0;
};

}  // namespace kiln::cpu
