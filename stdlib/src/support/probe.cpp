#include "probe.hpp"

#include <map>
#include <mutex>

#include "kiln/compiler/dsl.hpp"
#include "kiln/ir/fail.hpp"

namespace kiln::stdlib {
namespace {

struct Findings {
  DType result;
  bool takes_vectors;
};

ir::Type result_type(const Formula& formula, const std::vector<DType>& dtypes, int lanes, const Target& target) {
  std::vector<ArgumentSpec> specs;
  specs.reserve(dtypes.size());
  for (const DType dtype : dtypes) specs.emplace_back(ScalarSpec{dtype});
  ir::Type type;
  const auto body = [&](Arguments& arguments) {
    const auto values = generate(arguments.remaining(), [&](int) { return broadcast(arguments.scalar(), lanes); });
    type = formula.apply(values).handle().type;
  };
  record({"formula", body}, specs, {}, target);
  return type;
}

Findings examine(const Formula& formula, const std::vector<DType>& dtypes, const Target& target) {
  const ir::Type result = result_type(formula, dtypes, 1, target);
  if (result.lanes != 1)
    fail(ErrorKind::invalid_kernel, "the function must give one value for each element, not {}", result);
  // No function has a reason to be written for this many lanes, so if it gives them back it works lane by lane.
  constexpr int lanes = 11;
  try {
    return {result.dtype, result_type(formula, dtypes, lanes, target) == ir::Type(result.dtype, lanes)};
  } catch (const Error&) {
    return {result.dtype, false};
  }
}

Findings examine_once(const Formula& formula, const std::vector<DType>& dtypes, const Target& target) {
  if (formula.identity == nullptr) return examine(formula, dtypes, target);
  static std::mutex mutex;
  // Never destroyed: other threads may still launch while the process exits.
  static auto& known = *new std::map<std::pair<const void*, std::vector<DType>>, Findings>;
  const std::pair key(formula.identity, dtypes);
  if (const std::scoped_lock lock(mutex); known.contains(key)) return known.at(key);
  const Findings findings = examine(formula, dtypes, target);
  const std::scoped_lock lock(mutex);
  return known.emplace(key, findings).first->second;
}

}  // namespace

Probed probe(const Formula& formula, const std::vector<DType>& dtypes, const Target& target) {
  const Findings findings = examine_once(formula, dtypes, target);
  if (findings.takes_vectors) return {formula, findings.result};
  const auto lane_by_lane = [apply = formula.apply](Formula::Values values) {
    return concat(generate(values.empty() ? 1 : values[0].lanes(), [&](int i) {
      return apply(generate(static_cast<int>(values.size()), [&](int term) { return lane(values[term], i); }));
    }));
  };
  return {{lane_by_lane, formula.identity}, findings.result};
}

}  // namespace kiln::stdlib
