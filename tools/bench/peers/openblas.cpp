// OpenBLAS as a peer.
#include <cblas.h>

#include "cblas.hpp"

namespace kiln::bench {
namespace {

class OpenBlas final : public Peer {
  Candidates products(const Product& product, const void* a, const void* b, void* c) override {
    return cblas_products("OpenBLAS", product, a, b, c);
  }
};

}  // namespace
}  // namespace kiln::bench

kiln::bench::Peer* kiln_peer(void*) { return new kiln::bench::OpenBlas; }
