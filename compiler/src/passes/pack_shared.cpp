// Gives each shared array its offset in the group's one block. Two arrays may share bytes if a `sync_group` in the
// outermost scope stands between every use of one and every use of the other.

#include <algorithm>
#include <limits>

#include "kiln/ir/fail.hpp"
#include "kiln/ir/layout.hpp"
#include "passes.hpp"

namespace kiln {

using ir::Attribute;
using ir::Op;

namespace {

struct SharedArray {
  ir::Instruction* declaration = nullptr;
  int first_epoch = std::numeric_limits<int>::max();  // an epoch is a stretch between outermost barriers
  int last_epoch = -1;

  i64 alignment() const {
    return declaration->op == Op::shared ? std::max<i64>(declaration->attribute(Attribute::alignment), element())
                                         : element();
  }
  i64 element() const { return declaration->type.bytes(); }
  i64 start() const { return declaration->attribute(Attribute::offset); }
  i64 bytes() const { return declaration->attribute(Attribute::count) * element(); }
  bool is_live_with(const SharedArray& other) const {
    return first_epoch <= other.last_epoch && other.first_epoch <= last_epoch;
  }
};

/// Whether an access is over by the next barrier.
bool is_synchronous(Op op) {
  return op == Op::load || op == Op::store || op == Op::atomic || op == Op::compare_exchange || op == Op::matrix_load ||
         op == Op::matrix_store;
}

std::vector<SharedArray> find_lifetimes(ir::Function& function, bool may_overlap) {
  std::vector<SharedArray> arrays;
  ir::ValueMap<int> positions(-1);
  int epoch = 0;
  for (const ir::Value outermost : function.body) {
    if (may_overlap && function[outermost].op == Op::sync_group) ++epoch;
    walk(function, ir::Scope{outermost}, [&](ir::Value value, ir::Instruction& instruction) {
      if (instruction.op == Op::shared || instruction.op == Op::barriers) {
        positions[value] = static_cast<int>(arrays.size());
        arrays.push_back({&instruction});
      }
      for (const ir::Value operand : instruction.operands) {
        if (positions[operand] < 0) continue;
        SharedArray& array = arrays[positions[operand]];
        const bool ends = is_synchronous(instruction.op);
        array.first_epoch = std::min(array.first_epoch, ends ? epoch : 0);
        array.last_epoch = std::max(array.last_epoch, ends ? epoch : std::numeric_limits<int>::max());
      }
    });
  }
  return arrays;
}

}  // namespace

void pack_shared(ir::Function& function, const Target& target) {
  // A sanitizer would take the second array's first write for the first array's data.
  std::vector<SharedArray> arrays = find_lifetimes(function, !target.has(Feature::sanitizer));
  std::ranges::stable_sort(arrays, std::greater{}, &SharedArray::alignment);

  std::vector<const SharedArray*> placed;  // by offset
  for (const SharedArray& array : arrays) {
    i64 offset = 0;
    for (const SharedArray* other : placed) {
      if (!array.is_live_with(*other) || offset + array.bytes() <= other->start()) continue;
      offset = std::max(offset, round_up(other->start() + other->bytes(), array.alignment()));
    }
    if (offset + array.bytes() > target.shared_bytes) {
      fail(ErrorKind::unsupported, array.declaration->site,
           "{} cannot run on {}: {} bytes of shared memory are past the limit of {}", function.name, target.name(),
           offset + array.bytes(), target.shared_bytes);
    }
    array.declaration->set(Attribute::offset, offset);
    placed.insert(std::ranges::upper_bound(placed, offset, {}, &SharedArray::start), &array);
  }
}

}  // namespace kiln
