// Refuses a kernel that needs what the target lacks and no pass can supply, so that the error names the user's line and
// the feature or the limit, and is not a driver's.

#include "kiln/ir/fail.hpp"
#include "passes.hpp"

namespace kiln {

using ir::Attribute;
using ir::Op;

namespace {

class TargetChecker {
 public:
  TargetChecker(const ir::Function& function, const Target& target) : function_(function), target_(target) {}

  void check() {
    if (function_.group_size() > target_.max_group_size) {
      refuse("a group of {} threads is past the limit of {}", function_.group_size(), target_.max_group_size);
    }
    if (function_.cluster_size > 1) require(Feature::clusters, "a cluster");
    walk(function_, [&](ir::Value, const ir::Instruction& instruction) { check(instruction); });
  }

 private:
  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> cause, Args&&... args) const {
    fail(ErrorKind::unsupported, site_, "{} cannot run on {}: {}", function_.name, target_.name(),
         fmt::format(cause, std::forward<Args>(args)...));
  }

  void require(Feature feature, std::string_view user) const {
    if (!target_.has(feature)) refuse("{} needs the feature '{}'", user, to_string(feature));
  }

  void check(const ir::Instruction& instruction) {
    site_ = instruction.site;
    const ir::OpInfo& op = info(instruction.op);
    const ir::Type type = instruction.type;
    if (op.feature) require(*op.feature, op.name);
    if (type.kind != ir::Type::Kind::none && type.dtype == DType::f64) require(Feature::f64, op.name);
    if ((instruction.op == Op::buffer || instruction.op == Op::shared) && type.bytes() < 4) {
      require(type.bytes() == 1 ? Feature::storage_8bit : Feature::storage_16bit,
              fmt::format("memory of {}", type.dtype));
    }
    if ((instruction.op == Op::atomic || instruction.op == Op::compare_exchange) && type.bytes() == 8) {
      require(Feature::atomics_64bit, op.name);
    }
    if (op.needs == ir::Uniformity::subgroup && function_.group_size() % target_.subgroup_size != 0) {
      refuse("{} needs a group of whole subgroups of {} threads, not one of {}", op.name, target_.subgroup_size,
             function_.group_size());
    }
    if (instruction.op == Op::local) local_bytes_ += instruction.attribute(Attribute::count) * type.bytes();
    if (local_bytes_ > target_.local_bytes) {
      refuse("{} bytes of local memory are past the limit of {}", local_bytes_, target_.local_bytes);
    }
    if (instruction.op == Op::role) check_role(instruction);
  }

  void check_role(const ir::Instruction& role) {
    constexpr int max_roles = 15;
    if (++roles_ > max_roles) refuse("a kernel has at most {} roles", max_roles);
    const i64 first = role.attribute(Attribute::first), count = role.attribute(Attribute::count);
    const i64 registers = role.attribute(Attribute::registers);
    const int unit = registers == 0 ? target_.subgroup_size : 128;
    if (first % unit != 0 || count % unit != 0)
      refuse("this role must be whole runs of {} threads, not {} from {}", unit, count, first);
    if (registers % 8 != 0 || (registers != 0 && registers < 24))
      refuse("a budget is a multiple of 8 registers from 24, not {}", registers);
  }

  const ir::Function& function_;
  const Target& target_;
  Site site_;
  i64 local_bytes_ = 0;
  int roles_ = 0;
};

}  // namespace

void check_target(ir::Function& function, const Target& target) { TargetChecker(function, target).check(); }

}  // namespace kiln
