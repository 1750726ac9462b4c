// Spreads a few long jobs, such as compiles, over the cores.
#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace kiln::detail {

/// Calls `job(i)` for each i below `count`, on other threads, and rethrows one of their errors.
template <class Job>
void for_each_in_parallel(std::size_t count, const Job& job) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> workers(
      std::min<std::size_t>(count, std::max(std::thread::hardware_concurrency(), 1U)));
  for (std::future<void>& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (std::size_t i = next++; i < count; i = next++) job(i);
    });
  }
  for (std::future<void>& worker : workers) worker.get();
}

}  // namespace kiln::detail
