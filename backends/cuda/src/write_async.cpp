// Asynchronous and bulk copies, barrier objects and clusters: cp.async, TMA and mbarrier.

#include "writer.hpp"

namespace kiln::cuda {
namespace {

Typed address_of(const Writer& w, const ir::Instruction& instruction, int operand) {
  return w.shared_address(instruction.operands[operand], w.name(instruction.operands[operand + 1]));
}

void sync_cluster(Writer& w) { w.ordered_ptx("barrier.cluster.arrive; barrier.cluster.wait;"); }

void write_async_copy(Writer& w, const ir::Instruction& copy) {
  const i64 bytes = copy.attribute(Attribute::lanes) * w.function.type(copy.operands[0]).bytes();
  const std::string wanted = copy.operands.size() > 4 ? w.name(copy.operands[4]) : "true";
  w.ordered_ptx(fmt::format("cp.async.{}.shared.global [%0], [%1], {}, %2;", bytes == 16 ? "cg" : "ca", bytes),
                {{address_of(w, copy, 0),
                  {DType::u64, fmt::format("{} + {}", w.name(copy.operands[2]), w.name(copy.operands[3]))},
                  {DType::u32, fmt::format("{} ? {} : 0", wanted, bytes)}}});
}

/// Adds a tile copy's map and coordinates to `inputs`, and gives the PTX operand that names them. PTX counts axes from
/// the fastest.
std::string tensor_operand(const Writer& w, const ir::Instruction& copy, std::vector<Typed>& inputs) {
  std::string text = fmt::format("[%{}, {{", inputs.size());
  inputs.push_back({DType::u64, "&" + w.name(copy.operands[0])});
  const i64 rank = w.function[copy.operands[0]].attribute(Attribute::rank);
  for (i64 axis = 0; axis < rank; ++axis) {
    text += fmt::format("{}%{}", axis == 0 ? "" : ", ", inputs.size());
    inputs.push_back(w.typed(copy.operands[copy.operands.size() - 1 - axis]));
  }
  return text + "}]";
}

void write_tile_copy(Writer& w, const ir::Instruction& copy) {
  const i64 rank = w.function[copy.operands[0]].attribute(Attribute::rank);
  std::vector inputs{address_of(w, copy, 1)};
  if (copy.op == Op::tile_store) {
    const std::string tensor = tensor_operand(w, copy, inputs);
    return w.ordered_ptx(fmt::format("cp.async.bulk.tensor.{}d.global.shared::cta.bulk_group {}, [%0];", rank, tensor),
                         inputs);
  }
  const i64 multicast = copy.attribute(Attribute::multicast);
  inputs.insert(inputs.end(), {address_of(w, copy, 3), {DType::u16, fmt::format("u16({})", multicast)}});
  const std::string tensor = tensor_operand(w, copy, inputs);
  w.ordered_ptx(
      fmt::format("cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes{} [%0], {}, [%1]{};",
                  rank, multicast != 0 ? ".multicast::cluster" : "", tensor, multicast != 0 ? ", %2" : ""),
      inputs);
}

void write_barrier_op(Writer& w, const ir::Instruction& instruction, std::string_view text) {
  std::vector inputs{address_of(w, instruction, 0)};
  if (instruction.operands.size() > 2) inputs.push_back(w.typed(instruction.operands[2]));
  w.ordered_ptx(text, inputs);
}

}  // namespace

void write_async_prologue(Writer& w) {
  if (!contains(w.function, Op::barriers)) return;
  w.block("if (threadIdx.x == 0)", [&] {
    for (const Value value : w.function.body) {
      const ir::Instruction& instruction = w.function[value];
      if (instruction.op == Op::tile_map)
        w.ordered_ptx("prefetch.tensormap [%0];", {{{DType::u64, "&" + w.name(value)}}});
      if (instruction.op != Op::barriers) continue;
      w.block(fmt::format("for (int i = 0; i < {}; ++i)", instruction.attribute(Attribute::count)), [&] {
        w.ordered_ptx(fmt::format("mbarrier.init.shared.b64 [%0], {};", instruction.attribute(Attribute::arrivals)),
                      {{w.shared_address(value, "i")}});
      });
    }
    w.ordered_ptx("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;");
  });
  w.function.cluster_size > 1 ? sync_cluster(w) : w.line("__syncthreads();");
}

void write_async(Writer& w, Value value) {
  const ir::Instruction& instruction = w.function[value];
  const auto pending = [&] { return instruction.attribute(Attribute::pending); };
  switch (instruction.op) {
    case Op::async_copy: return write_async_copy(w, instruction);
    case Op::async_commit: return w.ordered_ptx("cp.async.commit_group;");
    case Op::async_wait: return w.ordered_ptx(fmt::format("cp.async.wait_group {};", pending()));
    case Op::barrier_arrive: return write_barrier_op(w, instruction, "mbarrier.arrive.shared.b64 _, [%0];");
    case Op::barrier_arrive_at:
      return write_barrier_op(w, instruction,
                              "{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1; "
                              "mbarrier.arrive.shared::cluster.b64 _, [remote]; }");
    case Op::barrier_expect:
      return write_barrier_op(w, instruction, "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;");
    case Op::barrier_wait:
      return write_barrier_op(
          w, instruction,
          "{ .reg .pred done; retry: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra retry; }");
    case Op::tile_load:
    case Op::tile_store: return write_tile_copy(w, instruction);
    case Op::tile_store_commit: return w.ordered_ptx("cp.async.bulk.commit_group;");
    case Op::tile_store_wait: return w.ordered_ptx(fmt::format("cp.async.bulk.wait_group.read {};", pending()));
    case Op::fence_async: return w.ordered_ptx("fence.proxy.async.shared::cta;");
    case Op::cluster_rank: return w.define(value, {fmt::format("i32(blockIdx.x % {})", w.function.cluster_size)});
    case Op::sync_cluster: return sync_cluster(w);
    default: return;  // the prologue has made the barriers
  }
}

}  // namespace kiln::cuda
