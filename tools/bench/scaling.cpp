// How the time to record, lower and compile a kernel grows with its size. Each shape of kernel is built at one size and
// at ten times that, so a ratio near 10 is linear.

#include <fmt/format.h>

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

/// Seconds to record, to lower, and to compile.
std::array<double, 3> build(const Form& form, int pieces, const Client& client) {
  const Target& target = client.target();
  const Kernel kernel{form.name, [&](Arguments& arguments) {
                        const View<f32> x = arguments.tensor();
                        Var sum = x[global_id()];
                        for (int i = 0; i < pieces; ++i) form.piece(x, sum, i);
                        x[global_id()] = sum;
                      }};
  const std::array<ArgumentSpec, 1> specs{
      TensorSpec{.dtype = DType::f32, .contiguity = ir::Contiguity::contiguous, .small = true, .writable = true}};
  const CodeGenerator& generator = find_backend(target.backend).code_generator();
  ir::Function function;
  return {wall_seconds(client, [&] { function = record(kernel, specs, {{64, 1, 1}, {1024, 1, 1}}, target); }),
          wall_seconds(client, [&] { function = lower(std::move(function), target); }),
          wall_seconds(client, [&] { generator.compile(function, target); })};
}

void measure_scaling(Session& session) {
  constexpr int pieces = 100;
  const Client& client = session.client();
  const std::vector<std::string>& rows = session.options().rows;
  build(forms[0], 1, client);
  fmt::print("ms for {} pieces, for {}, and their ratio\n{:<14}{:>26}{:>26}{:>26}\n", pieces, 10 * pieces, "", "record",
             "lower", "compile");
  for (const Form& form : forms) {
    if (!rows.empty() && std::ranges::count(rows, form.name) == 0) continue;
    const std::array small = build(form, pieces, client), large = build(form, 10 * pieces, client);
    fmt::print("{:<14}", form.name);
    for (int i = 0; i < 3; ++i)
      fmt::print("{:10.2f}{:10.2f}{:6.1f}", 1e3 * small[i], 1e3 * large[i], large[i] / small[i]);
    fmt::print("\n");
  }
}

const Subcommand scaling("scaling", "The time to build a kernel, at one size and at ten times that", measure_scaling);

}  // namespace
}  // namespace kiln::bench
