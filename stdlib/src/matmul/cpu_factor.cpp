#include "cpu_factor.hpp"

#include "../support/shuffles.hpp"

namespace kiln::stdlib {
namespace {

Tensor dense_along_memory(const Factor& factor) {
  return factor.has_vectors_of(1) ? factor.stored : factor.repacked(factor.transposed).stored;
}

}  // namespace

CpuFactor::CpuFactor(Launch& launch, const Factor& factor, DType sums)
    : memory_(launch.input(dense_along_memory(factor))), transposed_(launch.fixed(factor.transposed)), sums_(sums) {}

Index CpuFactor::place(const Operand& batch, const Operand& row, const Operand& k) const {
  return transposed_ ? Index{batch, k, row} : Index{batch, row, k};
}

Val<> CpuFactor::read(const Operand& batch, const Operand& row, const Operand& k, int lanes) const {
  return cast(unchecked([&] { return memory_.view().read(place(batch, row, k), lanes); }), sums_);
}

Val<> CpuFactor::read_edge(const Operand& batch, const Operand& row, const Operand& k, int lanes) const {
  const View<> view = memory_.view();
  const Val<i64> outer(transposed_ ? k : row), inner(transposed_ ? row : k);
  const Val is_inside = iota(lanes) + inner < view.extent(2);
  const Index at{batch, min(outer, view.extent(1) - 1), inner};
  return cast(unchecked([&] { return view.read_if(is_inside, at, lanes); }), sums_);
}

void CpuFactor::prefetch(const Operand& batch, const Operand& row, const Operand& k) const {
  memory_.view().prefetch(place(batch, row, k));
}

void CpuFactor::pack(const Box& box, Along along, const Sink& sink) const {
  const int lanes = register_lanes(target(), sums_);
  const bool turns = transposed_ != (along == Along::rows);
  const auto read_at = [&](const Val<i64>& outer, const Val<i64>& inner) {
    return read_edge(box.batch, box.row + (transposed_ ? inner : outer), box.k + (transposed_ ? outer : inner), lanes);
  };
  const auto give = [&](const Val<i64>& outer, const Val<i64>& inner, const Val<>& vector) {
    transposed_ ? sink(inner, outer, vector) : sink(outer, inner, vector);
  };
  for (const Val outer : range(0, transposed_ ? box.depth : box.rows, turns ? lanes : 1)) {
    for (const Val inner : range(0, transposed_ ? box.rows : box.depth, lanes)) {
      if (turns) {
        const auto turned = transpose(generate(lanes, [&](int i) { return read_at(outer + i, inner); }), lanes, lanes);
        for (int i = 0; i < lanes; ++i) give(outer, inner + i, turned[i]);
      } else {
        give(outer, inner, read_at(outer, inner));
      }
    }
  }
}

CpuFactor::Lookahead::Lookahead(const CpuFactor& factor, const Box& box, const Val<i64>& steps)
    : view_(factor.memory_.view()),
      batch_(box.batch),
      first_inner_(factor.transposed_ ? box.row : box.k),
      end_inner_(first_inner_ + (factor.transposed_ ? box.rows : box.depth)),
      end_outer_(factor.transposed_ ? box.k + box.depth : box.row + box.rows),
      outers_in_step_(((factor.transposed_ ? box.depth : box.rows) + steps - 1) / steps),
      outer_(factor.transposed_ ? box.k : box.row) {}

void CpuFactor::Lookahead::step() {
  const int line = line_of(view_.dtype());
  const Val first = outer_, end = min(first + outers_in_step_, end_outer_);
  for (const Val outer : range(first, end)) {
    for (const Val inner : range(first_inner_, end_inner_, line)) view_.prefetch({batch_, outer, inner});
    view_.prefetch({batch_, outer, end_inner_ - 1});  // a row may start in the middle of a line
  }
  outer_ = end;
}

}  // namespace kiln::stdlib
