// The floor of a CPU: the C library's copy, on one core and on all.
#include <omp.h>

#include <algorithm>
#include <cstring>

#include "peer.hpp"

namespace kiln::bench {
namespace {

void copy_on_all_cores(const void* from, void* to, i64 bytes) {
#pragma omp parallel
  {
    // One long piece each, so that the C library may choose stores that pass the cache by.
    const i64 share = round_up(ceil_div(bytes, omp_get_num_threads()), 64);
    const i64 start = std::min(share * omp_get_thread_num(), bytes);
    std::memcpy(static_cast<u8*>(to) + start, static_cast<const u8*>(from) + start, std::min(share, bytes - start));
  }
}

class Memcpy final : public Peer {
  Candidates plain_copies(const void* from, void* to, i64 bytes) override {
    return {{"memcpy, all cores", [=] { copy_on_all_cores(from, to, bytes); }},
            {"memcpy", [=] { std::memcpy(to, from, bytes); }}};
  }
};

}  // namespace
}  // namespace kiln::bench

kiln::bench::Peer* kiln_peer(void*) { return new kiln::bench::Memcpy; }
