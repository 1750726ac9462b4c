#include "kiln/stdlib/elementwise.hpp"

#include "../support/probe.hpp"
#include "engine.hpp"
#include "kiln/ir/fail.hpp"
#include "kiln/runtime/client.hpp"

namespace kiln {
namespace {

stdlib::Probed probe_terms(const Formula& formula, std::span<const Term> terms, const Target& target) {
  std::vector<DType> dtypes;
  dtypes.reserve(terms.size());
  for (const Term& term : terms) {
    dtypes.push_back(std::holds_alternative<Tensor>(term) ? std::get<Tensor>(term).dtype()
                                                          : std::get<Scalar>(term).dtype);
  }
  return stdlib::probe(formula, dtypes, target);
}

}  // namespace

Tensor apply_formula(const Formula& formula, std::span<const Term> terms) {
  const Tensor* first = nullptr;
  Shape shape;
  for (const Term& term : terms) {
    const auto* x = std::get_if<Tensor>(&term);
    if (x == nullptr) continue;
    std::optional<Shape> joint = broadcast_shapes(shape, x->shape());
    if (!joint) fail(ErrorKind::invalid_argument, "shapes {} and {} do not broadcast together", shape, x->shape());
    shape = std::move(*joint);
    if (first == nullptr) first = x;
  }
  if (first == nullptr) fail(ErrorKind::invalid_argument, "elementwise needs at least one tensor");

  const Client client = first->client();
  const stdlib::Probed probed = probe_terms(formula, terms, client.target());
  const Tensor out = client.empty(probed.result, shape);
  stdlib::run_elementwise(probed.formula, terms, out);
  return out;
}

void apply_formula_into(const Tensor& out, const Formula& formula, std::span<const Term> terms) {
  for (const Term& term : terms) {
    const auto* x = std::get_if<Tensor>(&term);
    if (x == nullptr || x->shape() == out.shape() || broadcast_shapes(x->shape(), out.shape()) == out.shape()) continue;
    fail(ErrorKind::invalid_argument, "shape {} does not broadcast to the destination's {}", x->shape(), out.shape());
  }
  stdlib::run_elementwise(probe_terms(formula, terms, out.client().target()).formula, terms, out);
}

}  // namespace kiln
