// How the time to record, lower and compile a kernel grows with its size. Each form of kernel is built with 1,000
// pieces, and its peer is ten times the time for 100, so a ratio near 1 is linear.

#include <algorithm>

#include "kiln/compiler/pipeline.hpp"
#include "kiln/kiln.hpp"
#include "kiln/runtime/registry.hpp"
#include "session.hpp"

namespace kiln::bench {
namespace {

/// One piece of an unrolled body. `sum` is live throughout.
using Piece = void (*)(const View<f32>& x, Var<f32>& sum, int i);

struct Form {
  const char* name;
  Piece piece;
};

constexpr std::array<Form, 7> forms{{
    {"arithmetic", [](const View<f32>&, Var<f32>& sum, int i) { sum = sum * sum + i; }},
    {"checked_loads", [](const View<f32>& x, Var<f32>& sum, int i) { sum += x[global_id() + i * 7]; }},
    {"branches", [](const View<f32>&, Var<f32>& sum, int i) { when(sum < i, [&] { sum = sum * sum + 1; }); }},
    {"exits", [](const View<f32>& x, Var<f32>&, int i) { when(x[i] < 0, [] { exit_thread(); }); }},
    {"loops",
     [](const View<f32>& x, Var<f32>& sum, int i) {
       for (const Val k : range(i, x.size())) sum += x[k];
     }},
    {"barriers",
     [](const View<f32>&, Var<f32>& sum, int i) {
       const Shared<f32> tile(group_size());
       tile[local_id()] = sum;
       sync_group();
       sum += tile[(local_id() + i) % group_size()];
     }},
    {"shuffles", [](const View<f32>&, Var<f32>& sum, int i) { sum += shuffle_xor(sum, i % 4); }},
}};

enum class Stage { lower, compile };

/// The seconds to record and lower a kernel, or else to compile the result.
double seconds_to_build(const Form& form, int pieces, Stage stage, const Client& client) {
  const Kernel kernel{form.name, [&](Arguments& arguments) {
                        const View<f32> x = arguments.tensor();
                        Var sum = x[global_id()];
                        for (int i = 0; i < pieces; ++i) form.piece(x, sum, i);
                        x[global_id()] = sum;
                      }};
  const std::array<ArgumentSpec, 1> specs{
      TensorSpec{.dtype = DType::f32, .contiguity = ir::Contiguity::contiguous, .small = true, .writable = true}};
  const Target& target = client.target();
  ir::Function lowered;
  const double seconds =
      wall_seconds(client, [&] { lowered = lower(record(kernel, specs, {{32, 1, 1}, {1024, 1, 1}}, target), target); });
  if (stage == Stage::lower) return seconds;
  return wall_seconds(client, [&] { find_backend(target.backend).code_generator().compile(lowered, target); });
}

void measure_scaling(Session& session) {
  constexpr int pieces = 100;
  for (const Stage stage : {Stage::lower, Stage::compile}) {
    const std::string group = stage == Stage::lower ? "lower" : "compile";
    for (const Form& form : forms) {
      session.row(group + "_" + form.name, group, [&](Result& result) {
        const auto seconds = [&](int count) { return seconds_to_build(form, count, stage, session.client()); };
        result.peer = "linear";
        result.peer_seconds = 10 * std::min(seconds(pieces), seconds(pieces));
        result.kiln_seconds = seconds(10 * pieces);
        result.outcome = Outcome::right;
      });
    }
  }
}

const Subcommand scaling("scaling", "The time to build a kernel, at one size and at ten times that", measure_scaling);

}  // namespace
}  // namespace kiln::bench
