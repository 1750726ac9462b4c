#include "plan.hpp"

#include <algorithm>

#include "kiln/ir/fail.hpp"

namespace kiln::stdlib {

std::string Plan::describe() const {
  std::string text = fmt::format("{} {}x{}x{}", family, blocking.rows, blocking.columns, blocking.depth);
  for (const auto& [name, value] : {std::pair{"threads", blocking.threads},
                                    {"splits", blocking.splits},
                                    {"cluster", blocking.cluster},
                                    {"resident", blocking.resident}}) {
    if (value != 1) text += fmt::format(" {}={}", name, value);
  }
  return text;
}

Plans plans_for(const Problem& problem) {
  Plans plans;
  propose_direct(problem, plans);
  // Nothing that stages its factors can beat a product that is over in about the time of its launch.
  if (problem.k() == 0 || likely_best(plans).cycles < 1.5 * gpu::launch_cycles) return plans;
  if (problem.target().processor == Processor::gpu) {
    propose_staged(problem, plans);
    propose_roles(problem, plans);
  }
  return plans;
}

Plan likely_best(const Plans& plans) { return *std::ranges::min_element(plans, {}, &Plan::cycles); }

}  // namespace kiln::stdlib
