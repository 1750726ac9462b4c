#include "kiln/runtime/profile.hpp"

#include <algorithm>

#include "context.hpp"
#include "json.hpp"

namespace kiln {

std::vector<Profile::Total> Profile::totals() const {
  std::map<std::string, Total> by_name;
  for (const Span& span : spans) {
    Total& total = by_name.try_emplace(span.name, Total{span.name}).first->second;
    ++total.count;
    total.seconds += span.seconds;
  }
  std::vector<Total> sorted;
  sorted.reserve(by_name.size());
  for (const auto& [name, total] : by_name) sorted.push_back(total);
  std::ranges::stable_sort(sorted, std::greater{}, &Total::seconds);
  return sorted;
}

std::string Profile::trace() const {
  detail::Json events = detail::Json::array();
  events.push_back({{"name", "process_name"}, {"ph", "M"}, {"pid", 0}, {"args", {{"name", device}}}});
  for (const Span& span : spans) {
    events.push_back({{"name", span.name},
                      {"ph", "X"},
                      {"pid", 0},
                      {"tid", span.stream},
                      {"ts", span.start * 1e6},
                      {"dur", span.seconds * 1e6}});
  }
  return detail::to_line({{"traceEvents", std::move(events)}});
}

Profile profile(const Client& client, const std::function<void()>& run) {
  detail::Context& context = client.stream().context;
  const std::shared_ptr<Marker> origin = client.stream().mark(Timing::on);
  origin->wait();
  context.set_timed(true);
  try {
    run();
  } catch (...) {
    context.set_timed(false);
    throw;
  }

  Profile result{client.name()};
  for (const auto& [name, stream, start, end] : context.set_timed(false)) {
    end->wait();
    result.spans.push_back({name, stream, start->seconds_since(*origin), end->seconds_since(*start)});
  }
  std::ranges::stable_sort(result.spans, {}, &Profile::Span::start);
  return result;
}

}  // namespace kiln
