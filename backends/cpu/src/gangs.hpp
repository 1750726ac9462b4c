// The loops that run each gang of a group in turn, and the variables that outlive one such loop. Within a loop a
// variable is a register; if several loops use it, each gang's copy waits in scratch memory in between.
#pragma once

#include <map>

#include "code.hpp"

namespace kiln::cpu {

/// The memory that a CPU thread lends to each group that it runs. Shared arrays come first.
class Scratch {
 public:
  Scratch(Code& code, Ref start, i64 shared_bytes) : code_(code), start_(start), bytes_(shared_bytes) {}

  Ref at(i64 offset) const { return code_.byte(start_, offset); }
  i64 reserve(i64 bytes, i64 alignment);
  i64 bytes() const { return bytes_; }

 private:
  Code& code_;
  Ref start_;
  i64 bytes_;
};

class Gangs {
 public:
  /// `group` is for what every gang would set alike.
  enum class Owner : bool { gang, group };
  using Variable = std::size_t;

  Gangs(Code& code, Scratch& scratch, int count) : code_(code), scratch_(scratch), count_(count) {}

  void for_each(const std::function<void()>& body);
  /// The running gang, as an i32.
  Ref current() const { return current_; }

  Variable declare(TypeRef type, Owner owner = Owner::gang);
  /// Outside `for_each`, this gives the last gang's copy.
  Ref read(Variable variable);
  void write(Variable variable, Ref value);

  /// Adds the loads and stores that keep each gang's copies apart, once all loops are known.
  void finish();

 private:
  struct Loop {
    Ref gang;
    Block first, last;
  };
  struct State {
    Ref place;
    Owner owner;
    std::map<std::size_t, bool> is_written_in;  // by each loop that uses it
  };

  Code& code_;
  Scratch& scratch_;
  int count_;
  Ref current_ = nullptr;
  std::vector<Loop> loops_;
  std::vector<State> variables_;
};

}  // namespace kiln::cpu
