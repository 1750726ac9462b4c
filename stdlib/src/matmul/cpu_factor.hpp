// How the CPU's matmul kernels read a factor: in whole registers along memory, converted as they arrive, and with the
// next part on its way while this one is multiplied.
#pragma once

#include "../support/launch.hpp"
#include "problem.hpp"

namespace kiln::stdlib {

/// Part of a factor that is taken as rows by k: the rows of `b` are its columns.
struct Box {
  Val<i64> batch, row, k;
  Val<i64> rows, depth;
};

class CpuFactor {
 public:
  /// Copies a factor that is dense along neither axis.
  CpuFactor(Launch& launch, const Factor& factor, DType sums);

  bool is_transposed() const { return transposed_; }
  /// Whether its elements are multiplied as they are stored.
  bool is_native() const { return memory_.view().dtype() == sums_; }
  Val<i64> rows() const { return memory_.view().extent(transposed_ ? 2 : 1); }
  Val<i64> depth() const { return memory_.view().extent(transposed_ ? 1 : 2); }

  /// `lanes` elements along memory, all of them inside the factor.
  Val<> read(const Operand& batch, const Operand& row, const Operand& k, int lanes = 1) const;
  /// As `read`, but with zeros past the end of the axis along memory, and the last again past the end of the other.
  Val<> read_edge(const Operand& batch, const Operand& row, const Operand& k, int lanes) const;
  void prefetch(const Operand& batch, const Operand& row, const Operand& k) const;

  enum class Along : bool { rows, k };
  using Sink = std::function<void(const Val<i64>& row, const Val<i64>& k, const Val<>& vector)>;
  /// Hands over a box as registers that run the given way, each with its place in the box. The box is rounded up to
  /// whole registers, along memory and along that way.
  void pack(const Box& box, Along along, const Sink& sink) const;

  /// Brings a box into the cache, a little at each of `steps` calls, so that no call waits for memory.
  class Lookahead {
   public:
    Lookahead(const CpuFactor& factor, const Box& box, const Val<i64>& steps);
    void step();

   private:
    View<> view_;
    Val<i64> batch_, first_inner_, end_inner_, end_outer_, outers_in_step_;
    Var<i64> outer_;
  };

 private:
  Index place(const Operand& batch, const Operand& row, const Operand& k) const;

  Memory memory_;
  bool transposed_;
  DType sums_;
};

/// The elements of a register.
inline int register_lanes(const Target& target, DType dtype) { return target.vector_bytes / size_of(dtype); }

/// The elements of a cache line, while recording.
inline int line_of(DType dtype) { return target().cache_line_bytes / size_of(dtype); }

}  // namespace kiln::stdlib
