// One run of the benchmark: its options, devices, peers, timer and report. A subcommand is one more source file:
//
//   void measure_sums(Session& session) {
//     session.row("sum_f32", "reduce", [&](Result& result) {
//       const Tensor x = RandomData(DType::f32, 1).upload(session.client(), 1 << 26);
//       Entry kiln{{"kiln", session.client(), [&] { sum = reduce_sum(x, 0); }, {x}}, [&] { return fault_in(sum); }};
//       session.compare(result, kiln, /*peers=*/{}, /*bytes=*/4 << 26);
//     });
//   }
//   const Subcommand sums("sums", "Reductions against the speed of memory", measure_sums);
#pragma once

#include <memory>
#include <optional>

#include "peers/peer.hpp"
#include "report.hpp"
#include "timer.hpp"

namespace kiln::bench {

struct Options {
  std::string device;               // empty for the default
  std::vector<std::string> groups;  // empty for all
  std::vector<std::string> rows;
  bool tsv = false;
  bool without_peers = false;
  std::optional<double> budget;  // seconds of timing for a row
  std::optional<double> max_gflop;
};

/// A contender, and how to judge it.
struct Entry {
  Contender contender;
  std::function<std::string()> find_fault;  // what is wrong with the output of a run; empty if nothing is
  std::function<void()> poison;             // spoils the output before a run that is judged; may be left out
};

class Session {
 public:
  explicit Session(const Options& options);

  const Options& options() const { return options_; }
  /// The device that Kiln is measured on.
  const Client& client() const { return client_; }
  /// The device of the peers and the floor: an NVIDIA GPU through CUDA, whichever way Kiln reaches it, or else the CPU.
  const Client& peer_client() const { return peer_client_; }
  /// Those that are installed for `peer_client`. The others are named on stderr.
  const std::vector<std::unique_ptr<Peer>>& peers();
  Timer& timer() { return timer_; }
  Report& report() { return report_; }

  /// If the options select this row, has `measure` fill in its result, and reports that. An exception makes it wrong.
  void row(const std::string& name, const std::string& group, const std::function<void(Result&)>& measure);

  /// Times Kiln's first call and judges its second. Then times it beside the fastest peer that is right, and a plain
  /// copy that reads and writes `bytes` in all. Peers have distinct names.
  void compare(Result& result, const Entry& kiln, const std::vector<Entry>& peers, i64 bytes);

 private:
  std::vector<Contender> floors(i64 bytes);

  Options options_;
  Client client_;
  Client peer_client_;
  Timer timer_;
  Report report_;
  std::unique_ptr<Peer> plain_copier_;
  std::optional<std::vector<std::unique_ptr<Peer>>> peers_;
};

/// The symbol `entry` of `libkiln-peer-NAME.so`; or null, once stderr has been told what is missing.
void* find_in_peer(const std::string& name, const char* entry);

/// A Subcommand at namespace scope adds itself to kiln-bench.
struct Subcommand {
  Subcommand(const char* name, const char* summary, void (*run)(Session&));
  static std::vector<Subcommand>& all();

  const char* name;
  const char* summary;
  void (*run)(Session&);
};

}  // namespace kiln::bench
