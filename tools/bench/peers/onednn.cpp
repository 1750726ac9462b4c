// oneDNN as a peer: its matmul, and its reorder for copies.
#include <algorithm>
#include <bit>
#include <dnnl.hpp>

#include "peer.hpp"

namespace kiln::bench {
namespace {

using dnnl::memory;

memory::data_type type_of(DType dtype) {
  switch (dtype) {
    case DType::i8: return memory::data_type::s8;
    case DType::u8: return memory::data_type::u8;
    case DType::i32: return memory::data_type::s32;
    case DType::f16: return memory::data_type::f16;
    case DType::bf16: return memory::data_type::bf16;
    case DType::f32: return memory::data_type::f32;
    case DType::f64: return memory::data_type::f64;
    case DType::e4m3: return memory::data_type::f8_e4m3;
    case DType::e5m2: return memory::data_type::f8_e5m2;
    default: return memory::data_type::undef;
  }
}

/// Empty if oneDNN cannot describe the tensor.
memory::desc describe(DType dtype, const Shape& shape, const Shape& strides) {
  if (type_of(dtype) == memory::data_type::undef || shape.size() > DNNL_MAX_NDIMS) return {};
  return {shape, type_of(dtype), strides, /*allow_empty=*/true};
}

memory::desc describe_matrices(DType dtype, i64 batch, i64 rows, i64 columns, bool column_major) {
  return describe(dtype, {batch, rows, columns}, {rows * columns, column_major ? 1 : columns, column_major ? rows : 1});
}

class OneDnn final : public Peer {
  Candidates products(const Product& p, const void* a, const void* b, void* c) override {
    const memory::desc a_form = describe_matrices(p.in, p.batch, p.m, p.k, p.a_column_major);
    const memory::desc b_form = describe_matrices(p.in, p.batch, p.k, p.n, p.b_column_major);
    const memory::desc c_form = describe_matrices(p.out, p.batch, p.m, p.n, false);
    if (p.is_complex || a_form.is_zero() || b_form.is_zero() || c_form.is_zero()) return {};
    const dnnl::matmul::primitive_desc plan(engine_, a_form, b_form, c_form, {}, /*allow_empty=*/true);
    // Its reference implementations would take minutes.
    if (!plan || std::string_view(plan.impl_info_str()).starts_with("ref")) return {};
    return {candidate(
        dnnl::matmul(plan),
        {{DNNL_ARG_SRC, wrap(a_form, a)}, {DNNL_ARG_WEIGHTS, wrap(b_form, b)}, {DNNL_ARG_DST, wrap(c_form, c)}})};
  }

  Candidates copies(const Copy& copy, const void* from, void* to) override {
    // It rounds to integers where a cast truncates, saturates them where a cast wraps, and lets fp8 overflow.
    if (copy.from != copy.to && (!is_float(copy.to) || is_fp8(copy.to))) return {};
    const Layout view = copy.view.merged();
    if (std::ranges::any_of(view.strides(), [](i64 stride) { return stride < 0; })) return {};
    const auto moved_as = [&](DType dtype) {
      constexpr std::array carriers{DType::u8, DType::bf16, DType::f32, DType::f64};
      return copy.from == copy.to ? carriers[std::countr_zero<u32>(size_of(dtype))] : dtype;
    };
    const memory::desc source = describe(moved_as(copy.from), view.shape(), view.strides());
    const memory::desc result = describe(moved_as(copy.to), view.shape(), Layout::row_major(view.shape()).strides());
    if (source.is_zero() || result.is_zero()) return {};
    const dnnl::reorder::primitive_desc plan(engine_, source, engine_, result, {}, /*allow_empty=*/true);
    if (!plan) return {};
    return {candidate(dnnl::reorder(plan), {{DNNL_ARG_FROM, wrap(source, from)}, {DNNL_ARG_TO, wrap(result, to)}})};
  }

  memory wrap(const memory::desc& form, const void* data) const { return {form, engine_, const_cast<void*>(data)}; }

  Candidate candidate(const dnnl::primitive& primitive, const std::unordered_map<int, memory>& arguments) {
    return {"oneDNN", [=, this] {
              primitive.execute(stream_, arguments);
              stream_.wait();
            }};
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
};

}  // namespace
}  // namespace kiln::bench

kiln::bench::Peer* kiln_peer(void*) { return new kiln::bench::OneDnn; }
