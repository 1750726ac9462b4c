// Runs the fastest of several ways to do one job. The first candidate is the heuristic's choice: it runs when tuning is
// off, and until tuning has ended.
//
//   void scale(const int& group_size, const TuningProblem& problem, float factor) {
//     const Tensor& y = problem.outputs[0];
//     y.client().launch<scale_kernel>(Grid::cover(y.size(), group_size), factor, problem.inputs[0], y);
//   }
//   const auto sizes = [] { return std::vector<Candidate<int>>{{"256", 256}, {"64", 64}, {"1024", 1024}}; };
//   autotune<scale>({"scale", {x}, {y}}, sizes, 2.0f);
#pragma once

#include "kiln/runtime/client.hpp"

namespace kiln {

/// A result is shared by problems of one name, facts and candidate names, whose tensors agree in type, order of axes,
/// alignment and overlap, and have extents in the same buckets (two to each doubling).
struct TuningProblem {
  std::string name;
  /// Tuning runs on copies of these, and on scratch outputs. An output whose old values steer the work is listed as an
  /// input too. There is at least one output, and the work runs on the stream of the first.
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  /// Whatever the list of candidates depends on, beside the tensors' layouts and the target.
  Shape facts;
};

template <class Config>
struct Candidate {
  std::string name;  // results are stored by name
  Config config;
};

enum class TuningMode : u8 {
  off,         // always the first candidate, whatever is stored: reproducible
  background,  // the first candidate, until another thread has found the best
  blocking,    // the first call waits for the result
};

struct TuningReport {
  struct Trial {
    std::string name;
    double seconds = 0;   // 0 until it is timed, or if it was dropped
    std::string problem;  // why it was dropped
  };

  std::string key;
  std::vector<Trial> trials;
  int checked = 0;     // how many trials have run so far
  std::string winner;  // empty until the end
};

// These hold for all the streams of the client's device.

/// At first what KILN_TUNE names; else `background`, or `off` on an emulated device.
TuningMode tuning_mode(const Client& client);
void set_tuning_mode(const Client& client, TuningMode mode);
/// `observe` is called on the tuning thread, after each trial and at the end.
void observe_tuning(const Client& client, std::function<void(const TuningReport&)> observe);
/// Returns when the tuning that has begun in the background, on any device, has ended.
void wait_for_tuning();

namespace detail {

using AnyCandidate = Candidate<std::shared_ptr<const void>>;
using RunCandidate = std::function<void(const void* config, const TuningProblem& problem)>;

/// Asked only about a problem that is new.
class CandidateSource {
 public:
  virtual std::vector<AnyCandidate> candidates() const = 0;
  virtual RunCandidate runner() const = 0;

 protected:
  ~CandidateSource() = default;
};

template <auto Run, class List, class... Extras>
class TypedCandidates final : public CandidateSource {
 public:
  using Config = decltype(std::declval<const List&>()().front().config);

  TypedCandidates(const List& list, const Extras&... extras) : list_(list), extras_(extras...) {}

  std::vector<AnyCandidate> candidates() const override {
    std::vector<AnyCandidate> all;
    for (auto& [name, config] : list_()) all.push_back({name, std::make_shared<const Config>(config)});
    return all;
  }
  RunCandidate runner() const override {
    return [extras = std::tuple<Extras...>(extras_)](const void* config, const TuningProblem& problem) {
      std::apply([&](const Extras&... extra) { Run(*static_cast<const Config*>(config), problem, extra...); }, extras);
    };
  }

 private:
  const List& list_;
  std::tuple<const Extras&...> extras_;
};

std::shared_ptr<const void> choose(const TuningProblem& problem, u64 source_number, const CandidateSource& source);

}  // namespace detail

/// Calls `Run(config, problem, extras...)` for the best of `list()`, a vector of the candidates that can take this very
/// problem. `list` is called once for each set of layouts and facts. `Run` only enqueues work, on the tensors of the
/// problem that it is given; tuning calls it from other threads, with copies of `extras`.
template <auto Run, class List, class... Extras>
void autotune(const TuningProblem& problem, const List& list, const Extras&... extras) {
  using Source = detail::TypedCandidates<Run, List, Extras...>;
  const auto config = detail::choose(problem, detail::number_of<Source>(), Source(list, extras...));
  Run(*static_cast<const typename Source::Config*>(config.get()), problem, extras...);
}

}  // namespace kiln
