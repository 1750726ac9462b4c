// Writes `check`, `assert` and `print` as the protocol of kiln/ir/report.hpp. A failed check only notes itself in three
// slots, and the thread reports once, as it ends: reporting at each access would multiply the size of the code.

#include "kiln/compiler/atomic.hpp"
#include "kiln/compiler/control.hpp"
#include "kiln/compiler/vector.hpp"
#include "kiln/ir/report.hpp"
#include "passes.hpp"
#include "rewrite.hpp"

namespace kiln {

namespace report = ir::report;

namespace {

bool is_fault(const ir::Instruction& instruction) {
  return instruction.op == Op::assertion ||
         (instruction.op == Op::check && instruction.attribute<bool>(Attribute::enforced));
}

/// One fault is all that is reported, so the threads of a group may share the slots that note it.
class PooledSlot {
 public:
  PooledSlot(Recorder& recorder, DType dtype)
      : slot_(recorder.emit(Op::slot, ir::Type(dtype).as(ir::Type::Kind::slot), {}, {true})) {}

  Val<Dyn> get() const { return Val<Dyn>(detail::read_slot(slot_, {})); }
  void set(const Val<Dyn>& value) const { detail::write_slot(slot_, cast(value, slot_.type.dtype)); }

 private:
  Handle slot_;
};

class Reporter {
 public:
  /// `number` holds any index or size that a check names.
  Reporter(Recorder& recorder, DType number)
      : counters_(implicit_buffer(recorder, ir::ImplicitArgument::report_counters, DType::u32)),
        log_(implicit_buffer(recorder, ir::ImplicitArgument::report_log, DType::u64)),
        kernel_(recorder.emit(Op::scalar, DType::u32, {}, {ir::ImplicitArgument::kernel_id})),
        failed_(recorder, DType::u32),
        index_(recorder, number),
        size_(recorder, number) {}

  void note_fault(const Edit& edit) {
    when(!edit.operand(0), [&] {
      failed_.set(constant(index(edit.value) + 1, DType::u32));
      if (edit.op != Op::check) return;
      index_.set(edit.operand(1));
      size_.set(edit.operand(2));
    });
  }

  void report_fault() const {
    when(failed_.get() != 0, [&] {
      when(count(ir::AtomicKind::exchange, report::fault_claimed, 1) == 0, [&] {
        write(report::fault_index, cast<u64>(index_.get()));
        write(report::fault_size, cast<u64>(size_.get()));
        write(report::fault_tag, tag(failed_.get() - 1));
      });
    });
  }

  void print(const Edit& edit) const {
    std::vector<Val<u64>> words{tag(static_cast<u32>(index(edit.value)))};
    for (int i = 0; i < edit.operand_count(); ++i) {
      const Val value = edit.operand(i);
      const Val bits =
          cast<u64>(value.dtype() == DType::boolean ? value : bitcast(value, unsigned_of_size(size_of(value.dtype()))));
      for (int l = 0; l < bits.lanes(); ++l) words.push_back(lane(bits, l));
    }
    constexpr i64 capacity = report::log_words - report::first_print;
    const Val start = cast<i64>(count(ir::AtomicKind::add, report::print_cursor, words.size()));
    when(start + words.size() <= capacity, [&] {
      for (std::size_t i = 0; i < words.size(); ++i) write(start + (report::first_print + i), words[i]);
    }).otherwise([&] {
      // The cursor must not wrap round to the records that did fit.
      count(ir::AtomicKind::min, report::print_cursor, capacity);
      write(report::prints_dropped, 1);
    });
  }

 private:
  static Handle implicit_buffer(Recorder& recorder, ir::ImplicitArgument which, DType dtype) {
    return recorder.emit(Op::buffer, ir::Type(dtype).as(ir::Type::Kind::array), {},
                         {which, true, true, -1, ir::Contiguity::strided, 1, 1, false});
  }

  static detail::Place place(Handle array, const Val<i64>& offset) {
    return {array, offset.handle(), Val<bool>(true).handle(), true};
  }

  Val<u32> count(ir::AtomicKind kind, int counter, const Operand& value) const {
    return Val<u32>(detail::atomic(kind, place(counters_, counter), value, {}));
  }
  void write(const Val<i64>& word, const Operand& value) const { detail::store(place(log_, word), value); }
  Val<u64> tag(const Val<u32>& instruction) const { return cast<u64>(kernel_) << 32 | cast<u64>(instruction); }

  Handle counters_, log_;
  Val<u32> kernel_;
  PooledSlot failed_;  // the handle of the instruction, plus 1
  PooledSlot index_, size_;
};

}  // namespace

void lower_reports(ir::Function& function, const Target& target) {
  bool has_faults = false;
  DType number = DType::i32;
  walk(function, [&](ir::Value, const ir::Instruction& instruction) {
    has_faults |= is_fault(instruction);
    if (instruction.op != Op::check) return;
    if (function.type(instruction.operands[1]) != DType::i32 || function.type(instruction.operands[2]) != DType::i32)
      number = DType::i64;
  });
  if (!has_faults && !contains(function, Op::print)) return;

  std::optional<Reporter> reporter;
  const auto end_thread = [&] {
    if (has_faults) reporter->report_fault();
  };
  const auto visit = [&](Edit& edit) {
    if (edit.op == Op::exit) end_thread();
    if (edit.op != Op::print && !is_fault(edit.instruction)) return;
    edit.op == Op::print ? reporter->print(edit) : reporter->note_fault(edit);
    edit.remove();
  };
  rewrite(function, target, visit, [&](Recorder& recorder) { reporter.emplace(recorder, number); }, end_thread);
}

}  // namespace kiln
