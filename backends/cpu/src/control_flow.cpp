// Control flow on which a gang agrees stays as it is. Elsewhere every path runs, under a mask, and a thread that jumps
// is struck off a roster until the place that it jumped to comes round.

#include <algorithm>
#include <utility>

#include "emitter.hpp"
#include "kiln/ir/arguments.hpp"

namespace kiln::cpu {

using ir::Op;

namespace {

constexpr std::size_t max_cheap_scope = 12;

}  // namespace

void emit_kernel(LLVMModuleRef module, const ir::Function& function, const Target& target) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  TypeRef pointer = LLVMPointerTypeInContext(context, 0), number = LLVMInt64TypeInContext(context);
  std::array parameters{pointer, pointer, pointer, number, number, number, number};
  TypeRef signature = LLVMFunctionType(LLVMVoidTypeInContext(context), parameters.data(), parameters.size(), 0);
  Ref entry = LLVMAddFunction(module, entry_symbol, signature);
  const auto promise = [&](LLVMAttributeIndex place, std::string_view name) {
    const unsigned kind = LLVMGetEnumAttributeKindForName(name.data(), name.size());
    LLVMAddAttributeAtIndex(entry, place, LLVMCreateEnumAttribute(context, kind, 0));
  };
  promise(LLVMAttributeFunctionIndex, "nounwind");
  for (const Parameter memory : {Parameter::arguments, Parameter::scratch, Parameter::groups}) {
    promise(static_cast<unsigned>(memory) + 1, "noalias");
  }

  Ref scratch_bytes = LLVMAddGlobal(module, number, scratch_symbol);
  LLVMSetInitializer(scratch_bytes, LLVMConstInt(number, Emitter(entry, function, target).emit(), 0));
  LLVMSetGlobalConstant(scratch_bytes, 1);
}

Emitter::Emitter(Ref entry, const ir::Function& function, const Target& target)
    : entry_(entry),
      function_(function),
      isa_(isa_of(target)),
      plan_(function, target),
      ranges_(function),
      code_(entry),
      simd_(code_),
      memory_(simd_, isa_),
      scratch_(code_, parameter(Parameter::scratch), ir::shared_bytes(function)),
      gangs_(code_, scratch_, plan_.gangs) {}

i64 Emitter::emit() {
  emit_presets();
  code_.repeat(parameter(Parameter::first_x), parameter(Parameter::stop_x), [&](Ref x) {
    group_x_ = x;
    emit_group();
  });
  memory_.drain();
  LLVMBuildRetVoid(code_.builder());
  gangs_.finish();
  return scratch_.bytes();
}

void Emitter::emit_group() {
  mask_ = simd_.constant(true, plan_.width);
  walk(function_, [&](Value value, const Instruction& instruction) {
    if (!is_pooled_slot(instruction)) return;
    addresses_[value] = scratch_.at(scratch_.reserve(sizeof(u64), sizeof(u64)));
    code_.store(code_.constant({instruction.type.dtype, 0}), addresses_[value], 1);
  });

  Frame kernel{.end = code_.new_block()};
  if (plan_.parts_threads(Value::none)) kernel.running = declare_roster();
  frames_ = {kernel};
  emit_collective_scope(function_.body, true);
  code_.fall_into(kernel.end);
}

void Emitter::emit_collective_scope(const ir::Scope& scope, bool starts_round) {
  for (Stretch rest = scope;; starts_round = false) {
    const Stretch stretch = plan_.first_stretch(rest);
    emit_stretch(stretch, starts_round);
    if (stretch.size() == rest.size()) return;

    const Value collective = rest[stretch.size()];
    for (const Value operand : function_[collective].operands) {
      if (plan_.is_carried(operand)) values_[operand] = read(operand);
    }
    emit_instruction(collective);
    rest = rest.subspan(stretch.size() + 1);
  }
}

void Emitter::emit_stretch(Stretch stretch, bool starts_round) {
  const std::optional<Roster> running = frames_.back().running;
  if (stretch.empty() && !(running && starts_round)) return;
  const Pack everyone = simd_.constant(true, plan_.width);
  gangs_.for_each([&] {
    if (function_.group_size() % plan_.width != 0) {
      mask_ = simd_.apply(Op::lt, thread_id(), simd_.constant(function_.group_size(), plan_.width));
    }
    Block end = code_.new_block();
    if (running && starts_round) assign(*running, everyone);
    if (running && !starts_round) {
      mask_ = simd_.both(mask_, members(*running));
      simd_.jump_if_none(mask_, end);
    }
    for (const Value value : plan_.imports(stretch)) {
      if (plan_.is_carried(value)) {
        values_[value] = read(value);
      } else {
        emit_instruction(value);
      }
    }
    emit_scope(stretch);
    code_.fall_into(end);
  });
  mask_ = everyone;
}

void Emitter::emit_scope(Stretch scope) {
  const Pack outside = mask_;
  Block end = nullptr;
  for (const Value value : scope) {
    emit_instruction(value);
    if (plan_.is_carried(value)) {
      declare(value, plan_.is_group_uniform(value) ? Gangs::Owner::group : Gangs::Owner::gang);
      write(value, values_[value]);
    }
    if (plan_.jumps_out(value) && frames_.back().running && value != scope.back()) {
      if (end == nullptr) end = code_.new_block();
      mask_ = simd_.both(outside, members(*frames_.back().running));
      simd_.jump_if_none(mask_, end, Odds::unlikely);
    }
  }
  if (end != nullptr) code_.fall_into(end);
  mask_ = outside;
}

void Emitter::emit_body(Value construct, const ir::Scope& scope) {
  plan_.is_collective(construct) ? emit_collective_scope(scope, is_loop(function_[construct].op)) : emit_scope(scope);
}

void Emitter::emit_branch(Value value) {
  const std::vector<ir::Scope>& arms = function_[value].scopes;
  const Pack condition = scalar_operand(value, 0);
  if (!condition.is_uniform()) {
    if (!arms[0].empty()) emit_divergent_arm(arms[0], simd_.both(mask_, condition));
    if (!arms[1].empty()) emit_divergent_arm(arms[1], simd_.both(mask_, simd_.negate(condition)));
    return;
  }
  Block second = code_.new_block(), end = code_.new_block();
  code_.jump_if(code_.negate(condition.scalar), second, notes_fault(arms[0]) ? Odds::likely : Odds::even);
  emit_body(value, arms[0]);
  code_.jump(end);
  code_.enter(second);
  emit_body(value, arms[1]);
  code_.fall_into(end);
}

void Emitter::emit_divergent_arm(const ir::Scope& scope, const Pack& mask) {
  Block end = code_.new_block();
  if (mask.verdict || !is_cheap(scope)) simd_.jump_if_none(mask, end, notes_fault(scope) ? Odds::likely : Odds::even);
  const Pack outside = std::exchange(mask_, mask);
  ++divergence_;
  emit_scope(scope);
  --divergence_;
  mask_ = outside;
  code_.fall_into(end);
}

/// Whether a scope is safe to run for no thread, and quicker to run than to branch around.
bool Emitter::is_cheap(const ir::Scope& scope) const {
  return scope.size() <= max_cheap_scope && !notes_fault(scope) && std::ranges::all_of(scope, [&](Value value) {
           const Op op = function_[value].op;
           if (op == Op::div || op == Op::rem || op == Op::sqrt) return false;
           return op == Op::constant || op == Op::get || op == Op::set || op == Op::bitcast || is_lanewise(op) ||
                  (is_jump(op) && frames_.back().running);
         });
}

bool Emitter::notes_fault(const ir::Scope& scope) const {
  if (scope.empty()) return false;
  const Instruction& last = function_[scope.back()];
  return last.op == Op::set && is_pooled_slot(function_[last.operands[0]]);
}

void Emitter::emit_unrolled(Value value, const std::vector<Scalar>& counters) {
  for (const Scalar counter : counters) {
    values_[value] = {simd_.constant(counter, plan_.width)};
    emit_scope(function_[value].scopes[0]);
  }
}

void Emitter::emit_loop(Value value) {
  if (const auto counters = plan_.unrolled_counters(value)) return emit_unrolled(value, *counters);
  const Instruction& loop = function_[value];
  const bool counts = loop.op == Op::for_range, is_collective = plan_.is_collective(value);
  Packs bounds;
  for (int i = 0; i < std::ssize(loop.operands); ++i) bounds.push_back(scalar_operand(value, i));
  const bool has_uniform_count = std::ranges::all_of(bounds, &Pack::is_uniform);

  Frame frame{code_.new_block(), code_.new_block()};
  if (plan_.parts_threads(value)) frame.running = declare_roster();
  if (!is_collective && (frame.running || !has_uniform_count)) {
    frame.staying = declare_roster();
    assign(*frame.staying, mask_);
  }

  // A counter that starts on a line stays on one, if it is kept as the start plus a distance.
  const bool keeps_distance = counts && !bounds[0].is_uniform() && bounds[2].is_uniform();
  const bool is_scalar = counts && bounds[2].is_uniform();
  Ref progress = nullptr;
  if (counts) {
    progress = code_.variable(code_.type(loop.type.dtype, is_scalar ? 1 : plan_.width));
    code_.write(progress, keeps_distance ? code_.constant({loop.type.dtype, 0})
                          : is_scalar    ? bounds[0].scalar
                                         : simd_.vector(bounds[0]));
  }
  const bool tests_last = counts && has_uniform_count;
  if (tests_last) simd_.jump_if_none(simd_.apply(Op::lt, bounds[0], bounds[1]), frame.end, Odds::unlikely);

  Block round = code_.new_block();
  code_.fall_into(round);
  const Pack outside = mask_;
  Pack goes_on = simd_.constant(true, plan_.width);
  if (counts) {
    const Pack current = of_thread(loop.type.dtype, code_.read(progress));
    values_[value] = {keeps_distance ? simd_.apply(Op::add, bounds[0], current) : current};
    if (!tests_last) goes_on = simd_.apply(Op::lt, values_[value][0], bounds[1]);
  }
  if (frame.staying) mask_ = start_divergent_round(*frame.staying, goes_on, frame.end);
  if (frame.staying && frame.running) assign(*frame.running, simd_.constant(true, plan_.width));

  const int diverges = frame.running || frame.staying ? 1 : 0;
  divergence_ += diverges;
  frames_.push_back(frame);
  emit_body(value, loop.scopes[0]);
  frames_.pop_back();
  divergence_ -= diverges;
  mask_ = outside;

  code_.fall_into(frame.next_round);
  if (counts) {
    const Operation advance{.op = Op::add, .result = loop.type.dtype, .no_wrap = tests_last};
    const Pack next = simd_.apply(advance, {of_thread(loop.type.dtype, code_.read(progress)), bounds[2]});
    code_.write(progress, is_scalar ? next.scalar : simd_.vector(next));
    if (tests_last) simd_.jump_if_none(simd_.apply(Op::lt, next, bounds[1]), frame.end);
  }
  code_.jump(round);
  code_.enter(frame.end);
}

/// Strikes off the threads whose count has run out, ends the loop if none is left, and gives the round's mask.
Pack Emitter::start_divergent_round(const Roster& staying, const Pack& goes_on, Block end) {
  const Verdict sure = simd_.verdict(goes_on);
  if (!is_true(sure.all)) {
    Block counted = code_.new_block();
    code_.jump_if(sure.all, counted, Odds::likely);
    code_.jump_if(sure.none, end);
    remove(staying, simd_.negate(goes_on));
    code_.fall_into(counted);
  }
  Pack mask = members(staying);
  simd_.jump_if_none(mask, end, Odds::unlikely);
  return mask;
}

void Emitter::emit_jump(Value value) {
  const Op op = function_[value].op;
  const Frame& target = op == Op::exit ? frames_.front() : frames_.back();
  if (!target.running || plan_.is_collective(value)) {
    code_.jump(op == Op::continue_loop ? target.next_round : target.end);
    code_.enter(code_.new_block());
    return;
  }
  for (const Frame& frame : std::span(frames_).subspan(&target - frames_.data())) {
    remove(*frame.running, mask_);
    if (frame.staying && op != Op::continue_loop) remove(*frame.staying, mask_);
  }
}

Emitter::Roster Emitter::declare_roster() {
  return {gangs_.declare(code_.type(DType::boolean, plan_.width)), gangs_.declare(code_.type(DType::boolean))};
}

void Emitter::assign(const Roster& roster, const Pack& mask) {
  gangs_.write(roster.lanes, simd_.vector(mask));
  gangs_.write(roster.is_full, simd_.verdict(mask).all);
}

void Emitter::remove(const Roster& roster, const Pack& mask) {
  gangs_.write(roster.lanes, code_.both(gangs_.read(roster.lanes), code_.negate(simd_.vector(mask))));
  gangs_.write(roster.is_full, code_.constant(false));
}

Pack Emitter::members(const Roster& roster) {
  Pack mask = of_thread(DType::boolean, gangs_.read(roster.lanes));
  mask.verdict = {gangs_.read(roster.is_full), code_.constant(false)};
  return mask;
}

}  // namespace kiln::cpu
