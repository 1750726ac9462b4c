#include "launch_log.hpp"

#include <algorithm>

#include "context.hpp"
#include "dispatch.hpp"
#include "layout_key.hpp"

namespace kiln::detail {
namespace {

thread_local LaunchLog* current = nullptr;

Stream& stream_of(const Tensor& tensor) { return tensor.state().client.stream(); }

bool contains(const Region& outer, const Region& inner) {
  return inner.bytes > 0 && outer.memory == inner.memory && outer.offset <= inner.offset &&
         inner.offset + inner.bytes <= outer.offset + outer.bytes;
}

Digest key_of(u64 number, TensorRefs tensors, std::initializer_list<Scalar> facts, TuningMode mode) {
  LayoutKey key;
  for (const u64 word : {number, static_cast<u64>(mode), tensors.size(), facts.size()}) key.add(word);
  for (const Scalar fact : facts) {
    key.add(static_cast<u64>(fact.dtype));
    key.add(fact.bits);
  }
  for (const auto* each = tensors.begin(); each != tensors.end(); ++each) {
    const TensorState& tensor = each->get().state();
    key.add(tensor, Memory::alignment);
    for (const Tensor& earlier : std::span(tensors.begin(), each)) {
      const TensorState& other = earlier.state();
      key.add(!tensor.overlaps(other) ? 0 : tensor.region.memory == other.region.memory ? 1 : 2);
      if (tensor.overlaps(other)) key.add(tensor.address - other.address);
    }
  }
  return key.finish();
}

}  // namespace

LaunchLog::LaunchLog(TensorRefs tensors, const std::function<void()>& issue) : tensors_(tensors) {
  current = this;
  const auto stop = [](LaunchLog* /*log*/) { current = nullptr; };
  const std::unique_ptr<LaunchLog, decltype(stop)> scope(this);
  issue();
}

bool LaunchLog::is_logging() { return current != nullptr; }

void LaunchLog::note_command() {
  if (current != nullptr) ++current->commands_;
}

void LaunchLog::note_provisional() {
  if (current != nullptr) current->is_provisional_ = true;
}

/// A launch that could not be repeated is left out, and so counts as another kind of command.
void LaunchLog::note_launch(const Stream& stream, const ReadyKernel& kernel, const std::array<i64, 3>& groups,
                            std::span<const BoundArgument> arguments) {
  if (current == nullptr || &stream != &stream_of(*current->tensors_.begin())) return;
  const TensorRefs tensors = current->tensors_;
  Entry entry{&kernel, groups, {arguments.begin(), arguments.end()}};
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    BoundArgument& argument = entry.arguments[i];
    if (argument.tensor == nullptr) continue;
    const auto* holder =
        std::ranges::find_if(tensors, [&](const Tensor& x) { return contains(x.state().region, argument.region); });
    if (holder == tensors.end()) return;
    entry.views.push_back({i, static_cast<std::size_t>(holder - tensors.begin()), *argument.layout});
    argument.bits -= holder->get().state().address;
    argument.region.offset -= holder->get().state().region.offset;
  }
  current->launches_.push_back(std::move(entry));
}

void LaunchLog::repeat(TensorRefs tensors) const {
  for (const Entry& entry : launches_) {
    Arena arena;
    std::pmr::vector<BoundArgument> arguments(entry.arguments.begin(), entry.arguments.end(), &arena);
    for (const View& view : entry.views) {
      const TensorState& holder = tensors.begin()[view.tensor].get().state();
      BoundArgument& argument = arguments[view.argument];
      argument.tensor = &holder;
      argument.layout = &view.layout;
      argument.bits += holder.address;
      argument.region.memory = holder.region.memory;
      argument.region.offset += holder.region.offset;
    }
    dispatch(stream_of(*tensors.begin()), *entry.kernel, entry.groups, arguments, arena);
  }
}

void memoize(u64 number, TensorRefs tensors, std::initializer_list<Scalar> facts, const std::function<void()>& issue) {
  // A call within another is logged as part of that one.
  if (tensors.size() == 0 || LaunchLog::is_logging()) return issue();
  Stream& stream = stream_of(*tensors.begin());
  Context& context = stream.context;
  if (context.is_dry_run() || std::ranges::any_of(tensors, [&](const Tensor& x) { return &stream_of(x) != &stream; })) {
    return issue();
  }
  const Digest key = key_of(number, tensors, facts, context.tuner.mode);
  if (const std::shared_ptr<const LaunchLog> log = context.launch_logs.find(key)) {
    return log->can_repeat() ? log->repeat(tensors) : issue();
  }
  auto log = std::make_shared<const LaunchLog>(tensors, issue);
  if (!log->is_provisional()) context.launch_logs.put(key, std::move(log));
}

}  // namespace kiln::detail
