#include "workers.hpp"

#include <algorithm>
#include <atomic>
#include <taskflow/taskflow.hpp>
#include <utility>

namespace kiln::cpu {
namespace {

/// Stays awake for a moment, since a job's last bite, or the next job, often comes sooner than a thread could be woken.
void linger_while(const auto& condition) {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  while (condition() && std::chrono::steady_clock::now() < limit) std::this_thread::yield();
}

/// Each seat has a share of the items, so that the same thread tends to meet the same data in the next launch. It
/// takes from its share in ever smaller bites, and then from the others'. So nobody waits for a helper that is late.
class Job {
 public:
  Job(i64 first, i64 stop, int seats, const Workers::Work& work)
      : shares_(seats), unfinished_(stop - first), work_(work) {
    const i64 each = (stop - first) / seats, spare = (stop - first) % seats;
    for (int seat = 0; seat < seats; ++seat) {
      shares_[seat].next = first;
      shares_[seat].stop = first += each + (seat < spare ? 1 : 0);
    }
  }

  void take_part(int seat) {
    i64 done = 0;
    for (std::size_t i = 0; i < shares_.size(); ++i) done += drain(shares_[(seat + i) % shares_.size()], seat);
    if (done > 0 && unfinished_.fetch_sub(done, std::memory_order_release) == done) unfinished_.notify_one();
  }

  void wait() const {
    linger_while([&] { return unfinished_.load(std::memory_order_relaxed) != 0; });
    while (const i64 left = unfinished_.load(std::memory_order_acquire)) unfinished_.wait(left);
  }

 private:
  struct alignas(128) Share {
    std::atomic<i64> next;
    i64 stop;
  };

  i64 drain(Share& share, int seat) {
    constexpr i64 bites = 8;
    i64 done = 0;
    for (i64 first = share.next.load(std::memory_order_relaxed); first < share.stop;) {
      const i64 stop = first + std::max<i64>((share.stop - first) / bites, 1);
      if (!share.next.compare_exchange_weak(first, stop, std::memory_order_relaxed)) continue;
      work_(seat, first, stop);
      done += stop - std::exchange(first, stop);
    }
    return done;
  }

  std::vector<Share> shares_;
  std::atomic<i64> unfinished_;
  const Workers::Work& work_;  // dangles once all is done, and by then no item is left to call it for
};

}  // namespace

Workers::Workers(int count) : count_(count) {}
Workers::~Workers() = default;

void Workers::run(i64 first, i64 stop, const Work& work) {
  const int seats = static_cast<int>(std::min<i64>(count_, stop - first));
  if (seats == 1) work(0, first, stop);
  if (seats <= 1) return;

  std::call_once(started_, [&] { helpers_ = std::make_unique<tf::Executor>(count_ - 1); });
  const auto job = std::make_shared<Job>(first, stop, seats, work);
  const u64 number = ++jobs_;
  for (int seat = 1; seat < seats; ++seat) {
    helpers_->silent_async([this, job, seat, number] {
      job->take_part(seat);
      linger_while([&] { return jobs_.load(std::memory_order_relaxed) == number; });
    });
  }
  job->take_part(0);
  job->wait();
}

}  // namespace kiln::cpu
