// The kernels for a pass that needs no tiles: they go along the output's fastest axis, row by row.

#include <algorithm>
#include <numeric>

#include "pass.hpp"

namespace kiln::stdlib {
namespace {

constexpr i64 bytes_for_a_group = 128 << 10;  // on a CPU

/// The job's vectors, numbered row by row.
class Rows {
 public:
  Rows(Launch& launch, const Job& job)
      : pass(launch, job, job.lanes(job.extent(0))),
        index(launch.fixed(job.index())),
        vectors_in_row(count_vectors(job, pass.lanes())),
        vectors(job.size() / job.extent(0) * vectors_in_row),
        depth_(depth_for(job.rank() - 1, {0, 2, 4, 8})),
        length_(launch.number(index, job.extent(0))),
        row_of_(launch, index, vectors_in_row),
        origins_(generate(job.operands(), [&](int operand) { return launch.number(index, job.offset(operand)); })),
        outer_(
            launch, {index, depth_, job.operands()}, generate(job.rank() - 1, [](int i) { return i + 1; }),
            [&](int axis) { return job.extent(axis); }, [&](int i, int axis) { return job.stride(i, axis); }) {}

  /// A vector's row, and its number there.
  std::pair<Val<>, Val<>> locate(const Val<>& vector) const {
    return depth_ == 0 ? std::pair(constant(0, index), vector) : row_of_.split(vector);
  }
  Span span(const Val<>& row) const {
    return {outer_(row, {origins_.begin(), origins_.end()}), constant(0, index), length_};
  }

  Pass pass;
  DType index;
  i64 vectors_in_row, vectors;

 private:
  static i64 count_vectors(const Job& job, int lanes) {
    i64 strides = 0;
    for (int axis = 1; axis < job.rank(); ++axis) strides |= job.stride(0, axis);
    const i64 granule = power_of_two_in(strides, lanes);
    const i64 longest_lead = lanes - granule + job.offset(0) % granule;
    return ceil_div(longest_lead + job.extent(0), lanes);
  }

  int depth_;
  Number length_;
  Division row_of_;
  std::vector<Number> origins_;
  AxisMap outer_;
};

void run_on_gpu(Launch& launch, const Job& job, const Rows& rows) {
  struct Place {
    Span span;
    Val<> start;
    Val<bool> whole, partial;
  };

  const int threads = (256), vectors_in_flight = launch.fixed<int>((4));
  const Pass& pass = rows.pass;
  const Number vectors = launch.number(rows.index, rows.vectors);
  const int group = std::min(threads, job.target.max_group_size);
  launch.run(job.client, Grid(ceil_div(rows.vectors, group * vectors_in_flight), group), [&] {
    const auto place_of = [&](const auto& turn) {
      const Val vector = cast((group_id() * vectors_in_flight + turn) * group + local_id(), rows.index);
      const auto [row, i] = rows.locate(vector);
      const Span span = rows.span(row);
      const Val start = pass.vector_start(span, i);
      const Val whole = pass.is_whole(span, start);
      return Place{span, start, (vector < vectors) & whole, (vector < vectors) & !whole};
    };

    // Every read is issued before the first write waits for one.
    const auto places = generate(vectors_in_flight, place_of);
    const auto inputs = generate(vectors_in_flight, [&](int turn) {
      return pass.read(places[turn].whole, places[turn].span, places[turn].start);
    });
    Var<bool> has_parts = false;
    for (int turn = 0; turn < vectors_in_flight; ++turn) {
      const Place& place = places[turn];
      when(place.whole, [&] { pass.write(true, place.span, place.start, inputs[turn]); });
      has_parts |= place.partial;
    }
    if (pass.lanes() == 1) return;
    when(has_parts, [&] {
      for (Val turn : range(vectors_in_flight)) {
        const Place place = place_of(turn);
        when(place.partial, [&] { pass.run_part(place.span, place.start); });
      }
    });
  });
}

void run_on_cpu(Launch& launch, const Job& job, const Rows& rows) {
  const Pass& pass = rows.pass;
  const i64 vectors_in_group = bytes_for_a_group / (pass.lanes() * job.element_bytes(0));
  const Number share = launch.number(rows.index, vectors_in_group), vectors = launch.number(rows.index, rows.vectors);
  launch.run(job.client, Grid(ceil_div(rows.vectors, vectors_in_group), 1), [&] {
    const Val first = cast(group_id(), rows.index) * share;
    const auto [first_row, first_vector] = rows.locate(first);
    const auto [last_row, last_vector] = rows.locate(min(first + share, vectors) - 1);
    for (Val row : range(first_row, last_row + 1)) {
      const Span all = rows.span(row);
      const Val from = select(row == first_row, max(pass.vector_start(all, first_vector), 0), 0);
      const Val to = select(row == last_row, min(pass.vector_start(all, last_vector + 1), all.last), all.last);
      pass.run_span({all.origin, from, to});
    }
  });
}

}  // namespace

void run_rows(const Job& job) {
  Launch launch("elementwise_rows");
  const Rows rows(launch, job);
  (job.target.processor == Processor::gpu ? run_on_gpu : run_on_cpu)(launch, job, rows);
}

}  // namespace kiln::stdlib
