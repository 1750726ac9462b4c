#include "kiln/ir/fail.hpp"
#include "kiln/stdlib/complex.hpp"
#include "product_reference.hpp"
#include "rows.hpp"

namespace kiln::bench {
namespace {

/// The memory of A, B and C, for the row's product or for one of the same numbers in other types.
struct Form {
  Form(const ProductReference& reference, const Product& product, const Client& client, Parts parts)
      : product(product),
        parts(parts),
        inputs(reference.upload_operands(client, product.in, parts)),
        c(scrambled(client, product.out, product.planes() * product.batch * product.m * product.n)) {}

  Entry enter(Candidate candidate, const ProductReference& reference) const {
    return {{std::move(candidate.name), c.client(), std::move(candidate.run), {inputs[0], inputs[1], c}},
            [&reference, c = c, parts = parts] { return reference.find_fault(download(c), c.dtype(), parts); },
            [c = c] { poison(c); }};
  }

  Product product;
  Parts parts;
  std::array<Tensor, 2> inputs;
  Tensor c;
};

Candidate call_of_kiln(const Form& form) {
  const Product& p = form.product;
  const auto matrices = [&](const Tensor& memory, i64 rows, i64 columns, bool column_major) {
    const Layout batch = column_major ? Layout::row_major({p.batch, columns, rows}).permute({0, 2, 1})
                                      : Layout::row_major({p.batch, rows, columns});
    return memory.with_layout(p.batch == 1 ? *batch.reshape({rows, columns}) : batch);
  };
  const Tensor a = matrices(form.inputs[0], p.m, p.k, p.a_column_major);
  const Tensor b = matrices(form.inputs[1], p.k, p.n, p.b_column_major);
  const Tensor c = matrices(form.c, p.m, p.n, false);
  if (!p.is_complex) return {"Kiln", [=] { matmul_into(a, b, c); }};
  const auto planar = [](const Tensor& real) { return ComplexTensor(real, real.size()); };
  return {"Kiln", [a = planar(a), b = planar(b), c = planar(c)] { matmul_into(a, b, c); }};
}

/// The peers get the row as it is. On a CPU they also get narrow floats as f32, with the conversion not counted; on a
/// GPU, fp8 as bf16 if they have nothing for it.
std::vector<Entry> enter_peers(Session& session, const ProductReference& reference, const Form& ours) {
  if (session.peers().empty()) return {};
  const Product& p = ours.product;
  const Client& client = session.peer_client();
  std::vector<Entry> entries;
  const auto enter = [&](const Form& form) {
    for (const auto& peer : session.peers()) {
      for (Candidate& candidate :
           peer->products(form.product, pointer_to(form.inputs[0]), pointer_to(form.inputs[1]), pointer_to(form.c))) {
        if (form.product.in != p.in) candidate.name += fmt::format(" {}", form.product.in);
        entries.push_back(form.enter(std::move(candidate), reference));
      }
    }
  };
  const auto enter_as = [&](DType in, DType out) {
    Product other = p;
    other.in = in;
    other.out = out;
    enter(Form(reference, other, client, Parts::interleaved));
  };

  if (client == session.client() && !p.is_complex) {
    enter(ours);
  } else {
    enter_as(p.in, p.out);
  }
  if (runs_on_host(client) && is_float(p.in) && size_of(p.in) < 4) enter_as(DType::f32, DType::f32);
  if (entries.empty() && is_fp8(p.in)) enter_as(DType::bf16, p.out);
  return entries;
}

}  // namespace

void measure(Session& session, const Product& p, Result& result) {
  const double gflop = 2e-9 * p.planes() * p.planes() * static_cast<double>(p.batch * p.m * p.n * p.k);
  if (gflop > session.options().max_gflop.value_or(gflop)) {
    result.outcome = Outcome::skipped;
    return;
  }
  const ProductReference reference(p);
  const Form ours(reference, p, session.client(), Parts::planar);
  const Entry kiln = ours.enter(call_of_kiln(ours), reference);
  const i64 bytes = (ours.inputs[0].size() + ours.inputs[1].size()) * size_of(p.in) + ours.c.size() * size_of(p.out);
  session.compare(result, kiln, enter_peers(session, reference, ours), bytes);
}

}  // namespace kiln::bench
