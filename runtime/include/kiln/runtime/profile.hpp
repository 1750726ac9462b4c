// The device's own timing of each kernel and copy.
//
//   const Profile times = profile(client, [&] { train_one_step(); });
//   for (const Profile::Total& kernel : times.totals()) std::cout << kernel.name << ' ' << kernel.seconds << '\n';
//   std::ofstream("step.json") << times.trace();   // for ui.perfetto.dev or chrome://tracing
#pragma once

#include "kiln/runtime/client.hpp"

namespace kiln {

struct Profile {
  struct Span {
    std::string name;  // a kernel's, or "copy", "zero", "graph" or "autotune"
    int stream;
    double start;  // in seconds since the profile began
    double seconds;
  };
  struct Total {
    std::string name;
    i64 count = 0;
    double seconds = 0;
  };

  /// By name, the most costly first.
  std::vector<Total> totals() const;
  /// JSON in the Chrome trace event format, with a track for each stream.
  std::string trace() const;

  std::string device;
  std::vector<Span> spans;  // by start
};

/// Times what any thread enqueues on any stream of the client's device while `run` runs, and waits for it.
Profile profile(const Client& client, const std::function<void()>& run);

}  // namespace kiln
