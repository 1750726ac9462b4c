// Each report of the interpreter, beside the nearest kernel that is right and must not be reported.

#include "reports.hpp"
#include "conformance/clients.hpp"
#include "kiln/ir/text.hpp"

namespace kiln::test {
namespace {

using ir::MemoryScope;

void run_text(const Client& client, const std::string& body) {
  const std::string text =
      "kir 1\nkernel \"text\" group 1 1 1 grid 1 1 1 {\n%x = buffer array<i32> argument=0 writable=1 rank=1\n" + body +
      "\n}";
  client.launch(ir::parse(text, "text.kir"), Grid(1, 1), {client.zeros(DType::i32, {16}).slice(0, 4, 12)});
  client.synchronize();
}

}  // namespace

TEST_CASE("a race in shared memory names both lines", "[interpreter]") {
  const auto kernel = [](Out<i32> out, bool is_right, int distance) {
    const Shared<i32> tile(64);
    tile[tagged("first", local_id())] = 1;
    if (is_right) sync_group();
    out[local_id()] = tile[tagged("second", local_id() ^ distance)];
  };
  // Threads of one subgroup race too: nothing promises that they run in step.
  for (const int distance : {1, 32}) {
    check_report(kernel, Grid(1, 64), {"data race", "shared array", "@first", "@second"}, distance);
  }
}

TEST_CASE("a write races with the reads of the round before", "[interpreter]") {
  check_report(
      [](Out<i32> out, bool is_right) {
        const Shared<i32> cell(1);
        for (const Val round : range(2)) {
          when(local_id() == 63, [&] { cell[tagged("write", 0)] = cast<i32>(round); });
          sync_group();
          out[local_id()] += cell[tagged("read", 0)];
          is_right ? sync_group() : sync_subgroup();
        }
      },
      Grid(1, 64), {"data race", "@write", "@read"});
}

TEST_CASE("groups race in global memory, whatever barriers they have", "[interpreter]") {
  check_report(
      [](Out<i32> out, bool is_right) {
        sync_group();
        is_right ? void(atomic_add(out[0], 1)) : out[tagged("sum", 0)] += 1;
        sync_group();
      },
      Grid(2, 1), {"data race", "argument 0", "group 0", "group 1", "@sum"});
}

TEST_CASE("atomics race with plain accesses, and beyond their scope", "[interpreter]") {
  check_report(
      [](Out<i32> out, bool is_right) {
        atomic_add(out[0], 1);
        out[1 + global_id()] = is_right ? atomic_load(out[0]) : Val(out[0]);
      },
      Grid(1, 2), {"data race", "atomic write"});
  check_report(
      [](Out<i32> out, bool is_right) {
        atomic_add(out[0], 1, {MemoryOrder::relaxed, is_right ? MemoryScope::device : MemoryScope::group});
      },
      Grid(2, 2), {"data race", "group-scope"});
}

TEST_CASE("a race shows through two views of different types", "[interpreter]") {
  const Client client = device_or_skip("interpreter");
  const Tensor words = client.zeros(DType::u32, {2});
  const auto kernel = [](In<u8> bytes, Out<u32> out, Val<i64> byte) {
    out[global_id()] = cast<u32>(bytes[global_id() * byte]);
  };
  client.launch(kernel, Grid(1, 2), words.bitcast(DType::u8), words, 4);
  client.synchronize();
  client.launch(kernel, Grid(1, 2), words.bitcast(DType::u8), words, 3);
  require_error(ErrorKind::hazard, {"data race"}, [&] { client.synchronize(); });
}

TEST_CASE("a flag orders data only with both a release and an acquire", "[interpreter]") {
  enum class Missing { release, acquire, release_fence, acquire_fence, device_fence };
  const auto kernel = [](Out<i32> out, bool is_right, Missing missing) {
    const bool by_fences = missing >= Missing::release_fence;
    const auto has = [&](Missing part) { return is_right || part != missing; };
    // The first group waits for the last, so the two must run side by side.
    when(group_id() == 0, [&] {
      const MemoryOrder order = !by_fences && has(Missing::acquire) ? MemoryOrder::acquire : MemoryOrder::relaxed;
      while_loop([&] { return atomic_load(out[0], order) == 0; }, [] {});
      if (by_fences && has(Missing::acquire_fence)) fence(MemoryOrder::acquire);
      out[2] = out[tagged("read", 1)];
    }).otherwise([&] {
      out[tagged("write", 1)] = 7;
      if (by_fences && has(Missing::release_fence)) {
        fence({MemoryOrder::release, has(Missing::device_fence) ? MemoryScope::device : MemoryScope::group});
      }
      atomic_store(out[0], 1, !by_fences && has(Missing::release) ? MemoryOrder::release : MemoryOrder::relaxed);
    });
  };
  for (const Missing missing :
       {Missing::release, Missing::acquire, Missing::release_fence, Missing::acquire_fence, Missing::device_fence}) {
    check_report(kernel, Grid(2, 1), {"data race", "@read", "@write"}, missing);
  }
}

TEST_CASE("an uninitialised read is reported where it matters, with both lines", "[interpreter]") {
  enum class Use { store, branch, index, bound, atomic };
  const auto kernel = [](Out<i32> out, bool is_right, Use use, bool is_shared) {
    const View<i32> array = is_shared ? View<i32>(Shared<i32>(2)) : Local<i32>(2);
    array[0] = 1;
    const Var value = array[tagged("read", is_right ? 0 : 1)] + 1;
    if (use == Use::store) out[tagged("use", 0)] = value;
    if (use == Use::branch) when(tagged("use", value > 0), [&] { out[0] = 1; });
    if (use == Use::index) out[tagged("use", value)] = 1;
    if (use == Use::atomic) atomic_add(out[tagged("use", 0)], value);
    if (use != Use::bound) return;
    for (const Val i : range(tagged("use", value))) out[i] = 1;
  };
  for (const Use use : {Use::store, Use::branch, Use::index, Use::bound, Use::atomic}) {
    check_report(kernel, Grid(1, 1), {"uninitialised", "@read", "@use"}, use, use == Use::store || use == Use::index);
  }
}

TEST_CASE("shared memory is uninitialised in each group, and a new tensor even if its memory is not new",
          "[interpreter]") {
  check_report(
      [](Out<i32> out, bool is_right) {
        const Shared<i32> cell(1);
        when((group_id() == 0) | is_right, [&] { cell[0] = 1; });
        out[group_id()] = cell[0];
      },
      Grid(2, 1), {"uninitialised", "group 1"});

  const Client client = device_or_skip("interpreter");
  client.zeros(DType::f32, {8}).read<f32>();
  client.launch([](Out<f32> sums) { sums[global_id()] += 1; }, Grid(1, 8), client.empty(DType::f32, {8}));
  require_error(ErrorKind::hazard, {"uninitialised", "stored to a tensor"}, [&] { client.synchronize(); });
}

TEST_CASE("uninitialised lanes and bits may be carried along and dropped", "[interpreter]") {
  check_report(
      [](Out<i32> out, bool is_right) {
        const Shared<u8> tile(8);
        tile.write(0, concat(u8{1}, u8{2}, u8{3}));
        tile.write(4, tile.read(0, 4) + 1);
        const Val word = bitcast<u32>(tile.read(4, 4));
        out[0] = cast<i32>(word & 0xffff) + cast<i32>(cast<u8>(word >> (is_right ? 16 : 17)));
        out[1] = lane_sum(select(iota(4) < 3, cast<i32>(tile.read(0, 4)), 0));
        out[2] = cast<i32>(tile.read_if(out[0] < 0, 3));
        when((out[0] < 0) & (tile[3] == 0), [&] { out[3] = 1; });
      },
      Grid(1, 1), {"uninitialised"});
}

TEST_CASE("an unchecked access is checked all the same", "[interpreter]") {
  const Client client = device_or_skip("interpreter");
  const auto kernel = [](Out<i32> x, Val<i64> i) { unchecked([&] { x[tagged("write", i)] = 1; }); };
  const Tensor x = client.zeros(DType::i32, {10});
  client.launch(kernel, Grid(1, 1), x.slice(0, 0, 5), 7);
  const Error error = require_error(ErrorKind::out_of_bounds, {"index 7", "size 5"}, [&] { client.synchronize(); });
  CHECK(error.line() == line_of("write"));
  CHECK(x.read<i32>() == std::vector<i32>(10));
}

TEST_CASE("raw accesses stay inside their arrays, and keep their promises", "[interpreter]") {
  const Client client = device_or_skip("interpreter");
  const auto copy = [&](const std::string& offset, const std::string& attributes = "") {
    run_text(client, "%i = constant i64 " + offset + "\n%v = load i32x2 %x, %i " + attributes + "\nstore %x, %i, %v");
  };
  copy("6", "alignment=8");
  for (const char* offset : {"7", "-1", "9223372036854775807", "-9223372036854775808"}) {
    CHECK(require_error(ErrorKind::out_of_bounds, {"argument 0", "8 elements"}, [&] { copy(offset); }).line() == 5);
  }
  require_error(ErrorKind::hazard, {"not aligned to 8 bytes"}, [&] { copy("1", "alignment=8"); });

  const auto twice = [&](const std::string& value) {
    run_text(client,
             "%a = constant i32 " + value + "\n%b = add.no_wrap i32 %a, %a\n%i = constant i64 0\nstore %x, %i, %b");
  };
  twice("-1073741824");
  require_error(ErrorKind::hazard, {"text.kir:5", "no_wrap"}, [&] { twice("1073741824"); });
}

TEST_CASE("false assumptions are reported", "[interpreter]") {
  check_report([](Out<i32>, bool is_right) { assume(tagged("fact", global_id() < (is_right ? 64 : 63))); }, Grid(2, 32),
               {"assumption is false", "thread 31 of group 1", "@fact"});
  check_report(
      [](Out<i32> out, bool is_right) {
        out[local_id()] = cast<i32>(assume_subgroup_uniform(local_id() / (is_right ? 32 : 16)));
      },
      Grid(1, 64), {"uniform", "subgroup has both 0 and 1"});
  check_report(
      [](Out<i32> out, bool is_right) {
        for (const Val i : range(3))
          out[local_id()] = cast<i32>(assume_uniform(i + local_id() / 32 * (is_right ? 0 : 1) * (i / 2)));
      },
      Grid(1, 64), {"uniform", "group has both 2 and 3"});
}

TEST_CASE("a loop that waits for what never comes is a deadlock", "[interpreter]") {
  check_report(
      [](Out<i32> out, bool is_right) {
        const Shared<i32> seen(1);
        when(global_id() == 191, [&] { atomic_store(out[is_right ? 0 : 1], 1); });
        while_loop(
            [&] {
              sync_group();
              when(local_id() == 0, [&] { seen[0] = atomic_load(out[0]); });
              sync_group();
              return assume_uniform(Val(seen[0])) == 0;
            },
            [] {});
      },
      Grid(3, 64), {"deadlock"});
}

TEST_CASE("a loop that waits with plain reads races, and a long one that ends is no deadlock", "[interpreter]") {
  check_report(
      [](Out<i32> out, bool is_right) {
        when(group_id() == 1, [&] { atomic_store(out[0], 1); });
        while_loop([&] { return (is_right ? atomic_load(out[0]) : Val(out[0])) == 0; }, [] {});
      },
      Grid(2, 1), {"data race"});
  check_report(
      [](Out<i32> out, bool is_right) {
        Var<i32> count = 0;
        while_loop([&] { return count < 10'000; }, [&] { count += is_right ? 1 : 0; });
        out[0] = count;
      },
      Grid(1, 1), {"deadlock", "spins in the loop"});
}

TEST_CASE("a deadlock says where each subgroup waits", "[interpreter]") {
  check_report(
      [](Out<i32> out, bool is_right) {
        const Barriers ready(1, 64);
        when(local_id() < (is_right ? 64 : 61), [&] { ready.arrive(0); });
        when(local_id() < 32, [&] { ready.wait(tagged("wait", 0), 0); });
        sync_group(tagged("barrier", Site::here()));
        out[local_id()] = 1;
      },
      Grid(1, 64),
      {"deadlock", "lacks 3 arrivals", "@wait", "thread 32 of group 0 waits at the sync_group", "@barrier"});
}

TEST_CASE("an asynchronous copy lasts until the wait that covers its batch", "[interpreter]") {
  check_report(
      [](Out<i32> out, bool is_right) {
        const Shared<i32> tile(8);
        for (const int first : {0, 4}) {
          async_copy(tile, tagged("copy", first), out, first, 4);
          async_commit();
        }
        async_wait(1);
        out[8] = tile[tagged("read", is_right ? 3 : 4)];
      },
      Grid(1, 1), {"data race", "async_copy", "no wait has ended", "@copy", "@read"});
}

}  // namespace kiln::test
