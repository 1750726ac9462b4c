// The tensor cores: ldmatrix and mma.sync for a subgroup's fragments, and wgmma for a role's products. docs/ir.md's
// layouts are the hardware's own, so no lane moves.

#include <algorithm>

#include "architecture.hpp"
#include "writer.hpp"

namespace kiln::cuda {
namespace {

constexpr int block_rows = 8, block_bytes = 16;

std::string ptx_type(DType dtype) {
  return is_signed(dtype) ? fmt::format("s{}", bits_of(dtype)) : std::string(to_string(dtype));
}

/// "{%first, %first+1, ...}"
std::string operand_list(int first, int count) {
  std::string list;
  for (int i = 0; i < count; ++i) list += fmt::format("{}%{}", i == 0 ? "{" : ", ", first + i);
  return list + "}";
}

std::vector<std::string> codes(std::span<const Typed> registers) {
  std::vector<std::string> names(registers.size());
  std::ranges::transform(registers, names.begin(), &Typed::code);
  return names;
}

void write_matrix_load(Writer& w, Value value, const ir::Instruction& load) {
  const bool is_a = load.attribute<ir::MatrixUse>(Attribute::use) == ir::MatrixUse::a;
  const bool has_k_along_memory = is_a != load.attribute<bool>(Attribute::column_major);
  const i64 blocks_down = load.attribute(is_a ? Attribute::m : Attribute::n) / block_rows;
  const int block_columns = block_bytes / size_of(load.type.dtype), blocks = load.type.bytes() / 4;
  const i64 blocks_across = blocks / blocks_down;

  // mma wants the blocks of one row of a `b` in neighbouring registers, so those are loaded across and then down.
  std::vector<Typed> words;
  for (int first = 0, count = 0; first < blocks; first += count) {
    // Each run of eight threads gives the addresses of one block's rows in memory.
    count = static_cast<int>(std::bit_floor(static_cast<unsigned>(std::min(blocks - first, 4))));
    const std::string block = w.let(DType::u32, fmt::format("{} + threadIdx.x / 8 % {}", first, count));
    const std::string down =
        fmt::format("{} {} {} * {}", block, is_a ? '%' : '/', is_a ? blocks_down : blocks_across, block_rows);
    const std::string across =
        fmt::format("{} {} {} * {}", block, is_a ? '/' : '%', is_a ? blocks_down : blocks_across, block_columns);
    const Typed address =
        w.shared_address(load.operands[0], fmt::format("{} + ({} + threadIdx.x % 8) * u32({}) + {}",
                                                       w.name(load.operands[1]), has_k_along_memory ? down : across,
                                                       w.name(load.operands[2]), has_k_along_memory ? across : down));
    for (int i = 0; i < count; ++i) words.push_back({DType::u32, w.let(DType::u32, "0")});
    w.ordered_ptx(fmt::format("ldmatrix.sync.aligned.m8n8.x{}{}.shared.b16 {}, [%{}];", count,
                              has_k_along_memory ? "" : ".trans", operand_list(0, count), count),
                  {&address, 1}, std::span(words).last(count));
  }
  std::vector<std::string> in_layout(blocks);
  for (int i = 0; i < blocks; ++i)
    in_layout[i] = words[is_a ? i : i % blocks_down * blocks_across + i / blocks_down].code;
  w.define_words(value, in_layout);
}

void write_matrix_mma(Writer& w, Value value, const ir::Instruction& mma) {
  const DType input = w.function.type(mma.operands[0]).dtype;
  const auto a = w.registers(mma.operands[0]), b = w.registers(mma.operands[1]);
  std::vector<Typed> sums = w.registers(mma.operands[2]);
  for (Typed& sum : sums) sum.code = w.let(sum.dtype, sum.code);

  // One instruction takes a square of blocks of `a`, which is its whole depth, and one block across.
  const int side = input == DType::f64 && capability_of(w.target) < 90 ? 1 : 2;
  const int m_blocks = mma.attribute<int>(Attribute::m) / block_rows,
            n_blocks = mma.attribute<int>(Attribute::n) / block_rows;
  const std::string text =
      fmt::format("mma.sync.aligned.m{0}n8k{1}.row.col.{2}.{3}.{3}.{2} {4}, {5}, {6}, {4};", side * block_rows,
                  mma.attribute(Attribute::k), ptx_type(mma.type.dtype), ptx_type(input), operand_list(0, 2 * side),
                  operand_list(2 * side, side * side), operand_list(2 * side + side * side, side));
  for (int column = 0; column < n_blocks; ++column) {
    for (int row = 0; row < m_blocks; row += side) {
      std::vector<Typed> inputs;
      inputs.reserve(side * side + side);
      for (int i = 0; i < side * side; ++i) inputs.push_back(a[i / side * m_blocks + row + i % side]);
      for (int i = 0; i < side; ++i) inputs.push_back(b[i * n_blocks + column]);
      w.ordered_ptx(text, inputs, std::span(sums).subspan(2 * (column * m_blocks + row), 2 * side));
    }
  }
  w.define(value, codes(sums));
}

/// wgmma's description of a tile with 128-byte swizzled rows. It counts in units of 16 bytes.
Typed tile_descriptor(const Writer& w, Value array, Value offset, i64 panel_stride) {
  constexpr u64 eight_rows = 8 * 128 / 16, swizzle_128 = u64{1} << 62;
  const int unit = 16 / w.function.type(array).bytes();
  const u64 strides = swizzle_128 | eight_rows << 32 | static_cast<u64>(std::max<i64>(panel_stride / unit, 1)) << 16;
  return {DType::u64, fmt::format("{:#x}ull + u32(({}) % 0x40000 / 16 + u32({}) / {})", strides,
                                  w.shared_address(array, "0").code, w.name(offset), unit)};
}

void write_role_mma(Writer& w, const ir::Instruction& mma) {
  const auto& operands = mma.operands;
  const DType input = w.function.type(operands[1]).dtype;
  const std::vector<Typed> sums = w.registers(operands[0]);
  const int count = static_cast<int>(sums.size());
  std::string modifiers = is_float(input) ? ", 1, 1" : "";
  if (size_of(input) == 2)
    modifiers +=
        fmt::format(", {}, {}", mma.attribute(Attribute::a_transposed), mma.attribute(Attribute::b_transposed));

  const std::array inputs{tile_descriptor(w, operands[1], operands[2], 0),
                          tile_descriptor(w, operands[3], operands[4], mma.attribute(Attribute::b_panel_stride)),
                          w.typed(operands[5])};
  w.ordered_ptx(fmt::format("{{ .reg .pred p; setp.ne.b32 p, %{0}, 0; "
                            "wgmma.mma_async.sync.aligned.m64n{1}k{2}.{3}.{4}.{4} {5}, %{6}, %{7}, p{8}; }}",
                            count + 2, mma.attribute(Attribute::n), 32 / size_of(input), ptx_type(sums[0].dtype),
                            ptx_type(input), operand_list(0, count), count, count + 1, modifiers),
                inputs, sums);
}

/// Keeps the compiler from moving a use of the accumulators across this point.
void pin_accumulators(Writer& w, const ir::Instruction& instruction) {
  for (const Value slot : instruction.operands) w.ordered_ptx("", {}, w.registers(slot));
}

}  // namespace

void write_matrix(Writer& w, Value value) {
  const ir::Instruction& instruction = w.function[value];
  switch (instruction.op) {
    case Op::matrix_load: return write_matrix_load(w, value, instruction);
    case Op::matrix_mma: return write_matrix_mma(w, value, instruction);
    case Op::role_mma: return write_role_mma(w, instruction);
    case Op::role_mma_begin: pin_accumulators(w, instruction); return w.ordered_ptx("wgmma.fence.sync.aligned;");
    case Op::role_mma_commit: return w.ordered_ptx("wgmma.commit_group.sync.aligned;");
    case Op::role_mma_wait:
      w.ordered_ptx(fmt::format("wgmma.wait_group.sync.aligned {};", instruction.attribute(Attribute::pending)));
      return pin_accumulators(w, instruction);
    default:
      fail(ErrorKind::internal, "the cuda backend was given {}, which is not in the lowered form", instruction.op);
  }
}

}  // namespace kiln::cuda
