#include "kiln/compiler/facts.hpp"

#include "kiln/compiler/vector.hpp"
#include "operands.hpp"

namespace kiln {

using ir::Op;

void assert_that(const Operand& ok, std::string_view message) {
  const At at(ok.site);
  at->emit({.op = Op::assertion, .text = std::string(message)}, {lane_all(as_condition(ok)).handle()});
}

void assume(const Operand& fact) {
  const At at(fact.site);
  at->emit(Op::assume, {}, {lane_all(as_condition(fact)).handle()});
}

void detail::print(const PrintFormat& format, std::span<const Operand> values) {
  const At at(format.site);
  std::vector<Handle> handles;
  for (const Operand& value : values) handles.push_back(coerce(value, value.type()));
  at->emit({.op = Op::print, .text = std::string(format.text)}, handles);
}

Handle detail::assume_uniform(const Operand& value, ir::Uniformity over) {
  return At(value.site)->emit(Op::assume_uniform, value.type(), {value.handle()}, {over});
}

}  // namespace kiln
