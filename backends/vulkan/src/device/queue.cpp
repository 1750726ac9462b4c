#include "device/queue.hpp"

namespace kiln::vulkan {
namespace {

constexpr u32 queries_per_pool = 64;

class VulkanMarker final : public Marker {
 public:
  VulkanMarker(Timeline& timeline, Serial serial) : timeline_(timeline), serial_(serial) {}
  VulkanMarker(Timeline& timeline, Queries& queries)
      : timeline_(timeline), queries_(&queries), query_(queries.take()), serial_(query_.written) {}
  ~VulkanMarker() override {
    if (queries_ != nullptr) queries_->give_back(query_);
  }

  Serial serial() const { return serial_; }
  bool is_reached() override { return timeline_.has_run(serial_); }
  void wait() override { timeline_.wait(serial_); }
  double seconds_since(Marker& start) override {
    return queries_->seconds_between(static_cast<VulkanMarker&>(start).query_, query_);
  }

 private:
  Timeline& timeline_;
  Queries* queries_ = nullptr;  // null unless it is timed
  Queries::Query query_{};
  Serial serial_;
};

struct VulkanCommandList final : CommandList {
  explicit VulkanCommandList(const Context& context) : recorder(context, VK_COMMAND_BUFFER_LEVEL_SECONDARY) {}

  Recorder recorder;
};

}  // namespace

Queries::Query Queries::unused() {
  const std::lock_guard lock(mutex_);
  if (free_.empty() || !timeline_.has_run(free_.front().written)) {
    pools_.push_back(create(context_.device(), api().create_query_pool, api().destroy_query_pool,
                            {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                             .queryType = VK_QUERY_TYPE_TIMESTAMP,
                             .queryCount = queries_per_pool},
                            "make timestamp queries"));
    for (u32 i = 0; i < queries_per_pool; ++i) free_.push_front({pools_.back().get(), i});
  }
  const Query query = free_.front();
  free_.pop_front();
  api().reset_query_pool(context_.device(), query.pool, query.index, 1);
  return query;
}

Queries::Query Queries::take() {
  Query query = unused();
  query.written = timeline_.record([&](Recorder& recorder) { recorder.write_timestamp(query.pool, query.index); });
  return query;
}

double Queries::seconds_between(const Query& start, const Query& end) const {
  const auto ticks = [&](const Query& query) {
    u64 value = 0;
    check(api().get_query_results(context_.device(), query.pool, query.index, 1, sizeof value, &value, sizeof value,
                                  VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
          "read a timestamp");
    return value;
  };
  return context_.adapter.seconds_between(ticks(start), ticks(end));
}

void Queries::give_back(const Query& query) {
  const std::lock_guard lock(mutex_);
  free_.push_back(query);
}

void VulkanQueue::launch(const Dispatch& dispatch) {
  latest_ = timeline_.record([&](Recorder& recorder) { recorder.launch(dispatch); });
}

void VulkanQueue::copy(const Region& from, const Region& to) {
  if (to.bytes > 0) latest_ = timeline_.record([&](Recorder& recorder) { recorder.copy(from, to); });
}

void VulkanQueue::zero(const Region& region) {
  // Vulkan fills whole words only, so the bytes on either side of them are copied.
  const i64 head = std::min(-region.offset & 3, region.bytes), tail = (region.bytes - head) % 4;
  const Region words{region.memory, region.offset + head, region.bytes - head - tail};
  copy({&zeros_, 0, head}, {region.memory, region.offset, head});
  copy({&zeros_, 0, tail}, {region.memory, words.offset + words.bytes, tail});
  if (words.bytes > 0) latest_ = timeline_.record([&](Recorder& recorder) { recorder.zero_words(words); });
}

std::unique_ptr<Marker> VulkanQueue::mark(Timing timing) {
  if (timing == Timing::off) return std::make_unique<VulkanMarker>(timeline_, latest_);
  auto marker = std::make_unique<VulkanMarker>(timeline_, queries_);
  latest_ = marker->serial();
  return marker;
}

void VulkanQueue::wait_for(Marker& marker) { latest_ = std::max(latest_, static_cast<VulkanMarker&>(marker).serial()); }

std::unique_ptr<CommandList> VulkanQueue::make_command_list(std::span<const Dispatch> dispatches) {
  auto list = std::make_unique<VulkanCommandList>(context_);
  list->recorder.begin();
  for (const Dispatch& dispatch : dispatches) list->recorder.launch(dispatch);
  list->recorder.end();
  return list;
}

void VulkanQueue::replay(CommandList& commands) {
  const Recorder& list = static_cast<VulkanCommandList&>(commands).recorder;
  latest_ = timeline_.record([&](Recorder& recorder) { recorder.replay(list); });
}

}  // namespace kiln::vulkan
