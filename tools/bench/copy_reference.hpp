// Random input for a copy, and the check of every element of its result.
#pragma once

#include "data.hpp"
#include "peers/peer.hpp"

namespace kiln::bench {

class CopyReference {
 public:
  explicit CopyReference(const Copy& copy) : view_(copy.view), from_(copy.from), to_(copy.to) {}

  /// The view to be copied.
  Tensor upload_source(const Client& client) const;
  /// How the result differs from the right one; empty if it does not.
  std::string find_fault(const std::byte* result) const;

 private:
  u64 source_at(i64 offset) const;

  Layout view_;
  Numbers from_, to_;
};

}  // namespace kiln::bench
