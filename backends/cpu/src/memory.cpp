#include "memory.hpp"

#include <algorithm>

namespace kiln::cpu {
namespace {

using ir::AtomicKind;
using ir::Attribute;
using ir::MemoryOrder;

constexpr int max_window_stride = 4;  // up to here, loading what lies between the lanes beats a gather

LLVMAtomicOrdering ordering(MemoryOrder order) {
  constexpr std::array orderings{LLVMAtomicOrderingMonotonic, LLVMAtomicOrderingAcquire, LLVMAtomicOrderingRelease,
                                 LLVMAtomicOrderingAcquireRelease, LLVMAtomicOrderingSequentiallyConsistent};
  return orderings[static_cast<int>(order)];
}

/// What is left of an order for an access that only reads.
LLVMAtomicOrdering reading(MemoryOrder order) {
  if (order == MemoryOrder::release) return LLVMAtomicOrderingMonotonic;
  return order == MemoryOrder::acq_rel ? LLVMAtomicOrderingAcquire : ordering(order);
}

struct Update {
  ir::Op op;
  LLVMAtomicRMWBinOp atomic;
};

Update update_of(AtomicKind kind, DType dtype) {
  const bool has_sign = is_signed(dtype);
  switch (kind) {
    case AtomicKind::add: return {ir::Op::add, is_float(dtype) ? LLVMAtomicRMWBinOpFAdd : LLVMAtomicRMWBinOpAdd};
    case AtomicKind::min: return {ir::Op::min, has_sign ? LLVMAtomicRMWBinOpMin : LLVMAtomicRMWBinOpUMin};
    case AtomicKind::max: return {ir::Op::max, has_sign ? LLVMAtomicRMWBinOpMax : LLVMAtomicRMWBinOpUMax};
    case AtomicKind::bit_and: return {ir::Op::bit_and, LLVMAtomicRMWBinOpAnd};
    case AtomicKind::bit_or: return {ir::Op::bit_or, LLVMAtomicRMWBinOpOr};
    case AtomicKind::bit_xor: return {ir::Op::bit_xor, LLVMAtomicRMWBinOpXor};
    default: return {ir::Op::set, LLVMAtomicRMWBinOpXchg};
  }
}

Ref as_integer(Code& code, Ref value, DType dtype) { return code.bitcast(value, code.integer_type(bits_of(dtype))); }

Ref private_atomic(Code& code, const ir::Instruction& instruction, Ref address, const std::vector<Ref>& operands) {
  const DType dtype = instruction.type.dtype;
  Ref old = code.load(code.type(dtype), address, size_of(dtype));
  if (operands.empty()) return old;
  Ref next = operands.back();
  if (instruction.op == ir::Op::compare_exchange) {
    Ref is_expected = code.compare(LLVMIntEQ, as_integer(code, old, dtype), as_integer(code, operands[0], dtype));
    next = code.select(is_expected, next, old);
  } else if (const auto kind = instruction.attribute<AtomicKind>(Attribute::atomic_kind);
             kind != AtomicKind::exchange) {
    next = compute(code, {update_of(kind, dtype).op, dtype}, dtype, {old, next});
  }
  code.store(next, address, size_of(dtype));
  return old;
}

Ref public_atomic(Code& code, const ir::Instruction& instruction, Ref address, const std::vector<Ref>& operands) {
  const DType dtype = instruction.type.dtype;
  const auto order = instruction.attribute<MemoryOrder>(Attribute::order);
  if (instruction.op == ir::Op::compare_exchange) {
    Ref expected = as_integer(code, operands[0], dtype), desired = as_integer(code, operands[1], dtype);
    Ref pair = LLVMBuildAtomicCmpXchg(code.builder(), address, expected, desired, ordering(order), reading(order), 0);
    return code.bitcast(LLVMBuildExtractValue(code.builder(), pair, 0, ""), code.type(dtype));
  }
  if (operands.empty()) {
    Ref load = code.load(code.type(dtype), address, size_of(dtype));
    LLVMSetOrdering(load, reading(order));
    return load;
  }
  const Update update = update_of(instruction.attribute<AtomicKind>(Attribute::atomic_kind), dtype);
  return LLVMBuildAtomicRMW(code.builder(), update.atomic, address, operands[0], ordering(order), 0);
}

}  // namespace

Packs Accessor::load(const Access& access, const Packs& fills) {
  const int parts = static_cast<int>(fills.size()), width = access.offset.width;
  const DType dtype = access.dtype;
  const auto each_part = [&](const std::function<Ref(int)>& make) {
    std::vector<Ref> results(parts);
    for (int part = 0; part < parts; ++part) results[part] = make(part);
    return results;
  };
  const auto packed = [&](const std::vector<Ref>& results) {
    Packs packs;
    for (Ref result : results) packs.push_back(Simd::of(dtype, width, result));
    return packs;
  };
  const bool has_uniform_masks = std::ranges::all_of(access.masks, &Pack::is_uniform);

  if (access.offset.is_uniform() && has_uniform_masks) {
    Ref start = address(access, access.offset.scalar);
    return packed(each_part([&](int part) {
      const Pack& fill = fills[part];
      const auto inside = [&] {
        Ref element = read(code_.element(start, dtype, code_.constant(part)), dtype);
        return std::vector{fill.is_uniform() ? element : code_.splat(element, width)};
      };
      const auto outside = [&] { return std::vector{fill.is_uniform() ? fill.scalar : simd_.vector(fill)}; };
      return code_.choose(access.masks[part].scalar, Odds::likely, inside, outside)[0];
    }));
  }

  const auto gathered = [&] { return each_part([&](int p) { return gather(access, p, simd_.vector(fills[p])); }); };
  const std::optional<Line> line = simd_.line(access.offset);
  if (!line || std::abs(line->stride) > std::max(max_window_stride, parts)) return packed(gathered());

  // With every lane inside the array, so is all that lies between them.
  const int stride = static_cast<int>(line->stride), span = stride * (width - 1), lowest = std::min(span, 0);
  const auto split = [&](Ref window) {
    return each_part([&](int part) { return code_.slice(window, part - lowest, width, stride); });
  };
  const auto whole = [&] {
    return split(read(address(access, code_.plus(line->first, lowest)), dtype, std::abs(span) + parts));
  };
  const auto masked = [&] {
    if (has_uniform_masks && parts == 1) return std::vector{simd_.vector(fills[0])};
    return split(masked_load(dtype, start_of_partial(access), simd_.interleave(access.masks), simd_.interleave(fills)));
  };
  const auto partial = [&] {
    return stride == parts ? code_.choose(line->holds, Odds::likely, masked, gathered) : gathered();
  };
  return packed(code_.choose(code_.both(line->holds, is_full(access)), Odds::likely, whole, partial));
}

void Accessor::store(const Access& access, const Packs& values) {
  const int parts = static_cast<int>(values.size());
  const DType dtype = access.dtype;
  if (access.offset.is_uniform()) {  // the threads race, and any may win
    for (int part = 0; part < parts; ++part) {
      Block end = code_.new_block();
      simd_.jump_if_none(access.masks[part], end, Odds::unlikely);
      Ref place = code_.element(address(access, access.offset.scalar), dtype, code_.constant(part));
      code_.store(simd_.first_of(values[part], access.masks[part]), place, size_of(dtype));
      code_.fall_into(end);
    }
    return;
  }

  const auto scattered = [&] {
    for (int part = 0; part < parts; ++part) scatter(access, part, simd_.vector(values[part]));
    return std::vector<Ref>{};
  };
  const std::optional<Line>& line = access.offset.line;
  const bool is_reversed = line && line->stride == -1 && parts == 1;
  if (!line || (line->stride != parts && !is_reversed)) {
    scattered();
    return;
  }

  const auto whole = [&] {
    const int last = access.offset.width - 1;
    Ref value = is_reversed ? code_.slice(simd_.interleave(values), last, last + 1, -1) : simd_.interleave(values);
    plain_store(access, address(access, code_.plus(line->first, is_reversed ? -last : 0)), value);
    return std::vector<Ref>{};
  };
  const auto masked = [&] {
    if (parts > 1 || !access.masks[0].is_uniform()) {
      masked_store(dtype, start_of_partial(access), simd_.interleave(access.masks), simd_.interleave(values));
    }
    return std::vector<Ref>{};
  };
  const auto partial = [&] {
    return is_reversed ? scattered() : code_.choose(line->holds, Odds::likely, masked, scattered);
  };
  code_.choose(code_.both(line->holds, is_full(access)), Odds::likely, whole, partial);
}

Pack Accessor::atomic(const ir::Instruction& instruction, const Access& access, const Packs& operands,
                      bool is_private) {
  const DType dtype = access.dtype;
  const int width = access.offset.width;
  const auto update = is_private ? private_atomic : public_atomic;
  if (instruction.attribute<MemoryOrder>(Attribute::order) >= MemoryOrder::release && !is_private) drain();

  std::vector<Ref> scalars(operands.size());
  std::ranges::transform(operands, scalars.begin(), &Pack::scalar);
  if (width == 1) {
    return Simd::uniform(dtype, 1, update(code_, instruction, address(access, access.offset.scalar), scalars));
  }

  std::array<Spilled, 2> lanes{};
  for (int i = 0; i < std::ssize(operands); ++i) {
    if (!operands[i].is_uniform()) lanes[i] = spill(simd_.vector(operands[i]), dtype, i + 1);
  }
  Ref results = code_.variable(code_.type(dtype, width), size_of(dtype));
  for_each_address(access, 0, [&](Ref place, Ref lane) {
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (!operands[i].is_uniform()) scalars[i] = read(address(lanes[i], lane), dtype);
    }
    code_.store(update(code_, instruction, place, scalars), code_.element(results, dtype, lane), size_of(dtype));
  });
  return Simd::of(dtype, width, code_.freeze(read(results, dtype, width)));
}

void Accessor::fence(MemoryOrder order) {
  if (order >= MemoryOrder::release) drain();
  if (order != MemoryOrder::relaxed) LLVMBuildFence(code_.builder(), ordering(order), 0, "");
}

void Accessor::prefetch(Ref address, int level) {
  Ref for_reading = code_.constant(0), locality = code_.constant(4 - level), of_data = code_.constant(1);
  code_.intrinsic("llvm.prefetch", {code_.pointer_type()}, {address, for_reading, locality, of_data});
}

void Accessor::drain() {
  if (has_streaming_stores && isa_.is_x86()) code_.intrinsic("llvm.x86.sse.sfence", {}, {});
}

Ref Accessor::is_full(const Access& access) {
  Ref full = code_.constant(true);
  for (const Pack& mask : access.masks) {
    Ref sure = simd_.verdict(mask).all;
    const bool is_worth_asking = is_false(sure) && !mask.is_uniform() && !isa_.has_mask_registers;
    full = code_.both(full, is_worth_asking ? code_.every_lane(simd_.vector(mask)) : sure);
  }
  return full;
}

/// The address of lane 0. A 32-bit offset may have wrapped in a lane that is masked, so it counts back from another.
Ref Accessor::start_of_partial(const Access& access) {
  const Pack& offset = access.offset;
  const i64 stride = offset.line->stride;
  if (offset.dtype == DType::i64 || offset.range.min > lowest(DType::i32).integer() + stride * offset.width) {
    return address(access, offset.line->first);
  }
  Ref touched = code_.constant(false);
  for (const Pack& mask : access.masks) touched = code_.either(touched, simd_.vector(mask));
  Ref lane = code_.lowest_bit(code_.bits(touched));
  Ref anchor = address(access, code_.binary(LLVMAdd, offset.line->first, code_.times(lane, stride)));
  return code_.element(anchor, access.dtype, code_.times(lane, -stride));
}

Ref Accessor::addresses(const Access& access, int part) {
  Ref base = code_.element(access.base, access.dtype, code_.constant(part));
  return code_.element(base, access.dtype, simd_.vector(access.offset));
}

Ref Accessor::masked_load(DType dtype, Ref start, Ref mask, Ref fill) {
  if (isa_.masked_bytes != 0 && size_of(dtype) >= isa_.masked_bytes) {
    return masked_call("llvm.masked.load", dtype, {start, mask, fill}, 0);
  }
  const Spilled lanes = spill(fill, dtype, 1);
  code_.for_each_lane(mask, [&](Ref i) { copy(code_.element(start, dtype, i), address(lanes, i), dtype); });
  return read(lanes.start, dtype, width_of(fill));
}

void Accessor::masked_store(DType dtype, Ref start, Ref mask, Ref value) {
  if (isa_.masked_bytes != 0 && size_of(dtype) >= isa_.masked_bytes) {
    masked_call("llvm.masked.store", dtype, {value, start, mask}, 1);
    return;
  }
  const Spilled lanes = spill(value, dtype, 1);
  code_.for_each_lane(mask, [&](Ref i) { copy(address(lanes, i), code_.element(start, dtype, i), dtype); });
}

Ref Accessor::gather(const Access& access, int part, Ref fill) {
  const DType dtype = access.dtype;
  if (isa_.has_gathers && size_of(dtype) >= 4) {
    return masked_call("llvm.masked.gather", dtype, {addresses(access, part), simd_.vector(access.masks[part]), fill},
                       0);
  }
  const Spilled lanes = spill(fill, dtype, 1);
  for_each_address(access, part, [&](Ref place, Ref lane) { copy(place, address(lanes, lane), dtype); });
  return read(lanes.start, dtype, width_of(fill));
}

void Accessor::scatter(const Access& access, int part, Ref value) {
  const DType dtype = access.dtype;
  if (isa_.has_mask_registers && size_of(dtype) >= 4) {
    masked_call("llvm.masked.scatter", dtype, {value, addresses(access, part), simd_.vector(access.masks[part])}, 1);
    return;
  }
  const Spilled lanes = spill(value, dtype, 1);
  for_each_address(access, part, [&](Ref place, Ref lane) { copy(address(lanes, lane), place, dtype); });
}

void Accessor::plain_store(const Access& access, Ref start, Ref value) {
  const auto cached = [&] {
    code_.store(value, start, size_of(access.dtype));
    return std::vector<Ref>{};
  };
  // A store bypasses the caches only in whole, aligned registers.
  const int bytes = width_of(value) * size_of(access.dtype), alignment = std::min(bytes & -bytes, isa_.vector_bytes);
  const auto streamed = [&] {
    code_.annotate(code_.store(value, start, alignment), "nontemporal", "", {1});
    return std::vector<Ref>{};
  };
  Ref can_stream = code_.constant(false);
  if (access.streaming && alignment >= 16) {
    Ref number = LLVMBuildPtrToInt(code_.builder(), start, code_.type(DType::i64), "");
    Ref excess = code_.binary(LLVMAnd, number, code_.constant_like(number, alignment - 1));
    can_stream = code_.compare(LLVMIntEQ, excess, code_.constant_like(number, 0));
  }
  code_.choose(can_stream, Odds::likely, streamed, cached);
}

/// The data is the last argument of a load, and the first of a store.
Ref Accessor::masked_call(std::string_view name, DType dtype, std::vector<Ref> arguments, int pointer) {
  TypeRef data = LLVMTypeOf(pointer == 0 ? arguments.back() : arguments.front());
  Ref call = code_.intrinsic(name, {data, LLVMTypeOf(arguments[pointer])}, arguments);
  LLVMSetInstrParamAlignment(call, pointer + 1, size_of(dtype));
  return call;
}

Accessor::Spilled Accessor::spill(Ref vector, DType dtype, int role) {
  Ref& start = temporaries_[{LLVMTypeOf(vector), role}];
  if (start == nullptr) start = code_.variable(LLVMTypeOf(vector), isa_.vector_bytes);
  code_.store(vector, start, size_of(dtype));
  return {start, dtype};
}

void Accessor::for_each_address(const Access& access, int part, const std::function<void(Ref, Ref)>& body) {
  const Pack& offset = access.offset;
  const std::optional<Line> line = simd_.line(offset);
  const bool is_on_line = line && is_true(line->holds);
  const Spilled offsets = is_on_line ? Spilled{} : spill(simd_.vector(offset), offset.dtype, 0);
  Ref base = code_.element(access.base, access.dtype, code_.constant(part));
  code_.for_each_lane(simd_.vector(access.masks[part]), [&](Ref lane) {
    Ref index = is_on_line ? simd_.lane(offset, lane) : read(address(offsets, lane), offset.dtype);
    body(code_.element(base, access.dtype, index), lane);
  });
}

}  // namespace kiln::cpu
