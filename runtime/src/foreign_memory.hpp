// Memory that the application owns. Its owner is kept until the queued work on it is done, with no wait for that work.
#pragma once

#include "block.hpp"

namespace kiln::detail {

class ForeignMemory {
 public:
  std::shared_ptr<Block> adopt(Stream& stream, std::unique_ptr<Memory> memory, std::shared_ptr<void> owner);
  /// Releases the owners of the blocks that no tensor and no work uses any more.
  void release_idle();

 private:
  struct Retired {
    std::shared_ptr<void> owner;
    std::unique_ptr<Block> block;
  };

  std::mutex mutex_;
  std::vector<Retired> retired_;
};

}  // namespace kiln::detail
