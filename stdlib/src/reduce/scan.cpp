// The scan kernel. A team goes along its line, carrying the total so far, and never changes the order of operands. For
// lines that are cut into parts, it first finds each part's total, and a scan of those gives each part its carry.

#include "../support/source.hpp"
#include "fold.hpp"
#include "lines.hpp"

namespace kiln::stdlib {
namespace {

class Scanner {
 public:
  /// It writes every prefix to `Place::full`, or only each part's total to `Place::kept`.
  Scanner(Launch& launch, const Fold& fold, const LinePlan& plan, const std::optional<Tensor>& carries,
          const Tensor& out, Place place)
      : lines(launch, plan),
        combine_(launch.fixed(fold.combine)),
        identity_(launch.fixed(fold.identity.dtype), launch.fixed(fold.identity.bits)),
        place_(launch.fixed(place)),
        input_(launch.input(plan.memory)),
        out_(launch.output(memory_under(out))),
        carries_(launch.fixed(carries.has_value()) ? std::optional(launch.input(memory_under(*carries)))
                                                   : std::nullopt) {}

  void record() const {
    const Deal& deal = lines.deal;
    const std::vector<Line> mine = lines.own_lines();
    auto carries = generate(deal.lines, [&](int which) { return Var<>(first_carry(mine[which])); });

    for (Val first : range(lines.start(), lines.end(), deal.round_reach())) {
      for (const auto& [line, position, mask, value] : lines.read_round(input_, mine, first)) {
        const Val prefixes = advance(carries[line], select(mask, cast(value, identity_.dtype), identity_));
        if (place_ == Place::full) lines.write(place_, out_, mask, mine[line], position, prefixes);
      }
    }

    for (int which = 0; place_ == Place::kept && which < deal.lines; ++which) {
      const Line& line = mine[which];
      lines.write(place_, out_, lines.mask(line) & (lines.member() == 0), line, lines.part(), carries[which]);
    }
  }

  const Lines lines;

 private:
  Val<> combine(const Val<>& earlier, const Val<>& later) const { return combine_.apply(std::array{earlier, later}); }

  Val<> first_carry(const Line& line) const {
    if (!carries_) return constant(identity_, identity_.dtype, lines.deal.breadth());
    const Val mask = lines.mask(line) & (lines.part() > 0);
    return select(mask, lines.read(Place::kept, *carries_, mask, line, lines.part() - 1), identity_);
  }

  /// Doubles the number of lanes that each has combined, from `reach` on, until it is all before it.
  Val<> scan_lanes(const Val<>& vector, int reach) const {
    const int lanes = vector.lanes();
    if (reach >= lanes) return vector;
    const Val earlier = concat(constant(identity_, identity_.dtype, reach), lane_range(vector, 0, lanes - reach));
    return scan_lanes(combine(earlier, vector), 2 * reach);
  }

  /// The prefixes at this thread's vector. Moves the carry on past the team's.
  Val<> advance(Var<>& carry, const Val<>& vector) const {
    const Deal& deal = lines.deal;
    if (!deal.is_along) return carry = combine(carry, vector);

    const Val own = scan_lanes(vector, 1);
    Var<> total = lane(own, deal.lanes - 1), before = carry;
    for (int distance = 1; distance < deal.team; distance *= 2) {
      total = select(lines.member() >= distance, combine(shuffle_up(total, distance), total), total);
    }
    if (deal.team > 1) {
      before = select(lines.member() > 0, combine(carry, shuffle_up(total, 1)), carry);
      total = shuffle(total, subgroup_local_id() | (deal.team - 1));
    }
    carry = combine(carry, total);
    return combine(broadcast(before, deal.lanes), own);
  }

  const Formula& combine_;
  Scalar identity_;
  Place place_;
  Memory input_, out_;
  std::optional<Memory> carries_;
};

}  // namespace

void run_scan(const Fold& fold, const Tensor& x, int axis, const Tensor& out) {
  const LinePlan plan(x, axis, LinePlan::Use::scan);
  const auto launch_into = [&](const Tensor& to, Place place, const std::optional<Tensor>& carries) {
    Launch launch("scan");
    const Scanner scanner(launch, fold, plan, carries, to, place);
    launch.run(to.client(), scanner.lines.grid(), [&] { scanner.record(); });
  };
  if (plan.parts == 1) return launch_into(out, Place::full, std::nullopt);

  const Tensor totals = plan.make_partials(fold.identity.dtype), carries = plan.make_partials(fold.identity.dtype);
  launch_into(totals, Place::kept, std::nullopt);
  run_scan(fold, totals, 0, carries);
  launch_into(out, Place::full, carries);
}

}  // namespace kiln::stdlib
