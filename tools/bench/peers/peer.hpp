// A library that Kiln is measured against. Each is a module of its own, opened at run time, so that one that is missing
// costs nothing and the symbols of two BLASes never meet.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kiln/ir/layout.hpp"

namespace kiln::bench {

/// `batch` dense products of m x k by k x n, into row-major results.
struct Product {
  DType in, out;
  bool is_complex;  // each element is a pair of the type
  i64 batch, m, n, k;
  bool a_column_major, b_column_major;

  int planes() const { return is_complex ? 2 : 1; }
  i64 a_pitch() const { return a_column_major ? m : k; }
  i64 b_pitch() const { return b_column_major ? k : n; }
};

/// A view of one type, to be written contiguous as another.
struct Copy {
  DType from, to;
  Layout view;
};

/// One way to do a row's work. `run` may return once the work is queued.
struct Candidate {
  std::string name;
  std::function<void()> run;
};
using Candidates = std::vector<Candidate>;

/// Pointers are the device's, and complex numbers are interleaved. A peer offers nothing for work that it cannot do.
class Peer {
 public:
  virtual ~Peer() = default;

  virtual Candidates products(const Product&, const void* /*a*/, const void* /*b*/, void* /*c*/) { return {}; }
  /// `from` is the view's element 0.
  virtual Candidates copies(const Copy&, const void* /*from*/, void* /*to*/) { return {}; }
  /// The copies that a floor is the best of.
  virtual Candidates plain_copies(const void* /*from*/, void* /*to*/, i64 /*bytes*/) { return {}; }
};

}  // namespace kiln::bench

/// A module's entry. A peer on a GPU queues its work on `stream`.
extern "C" [[gnu::visibility("default")]] kiln::bench::Peer* kiln_peer(void* stream);
