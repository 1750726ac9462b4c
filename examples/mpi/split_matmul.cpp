// A product split over MPI ranks, with a device each: every rank gets some rows of A and all of B.
//
//   mpiexec -n 2 split-matmul
#include <mpi.h>

#include <cstdio>
#include <kiln/kiln.hpp>
#include <kiln/runtime/registry.hpp>

using namespace kiln;

namespace {

constexpr int m = 301, n = 200, k = 150;
constexpr int root = 0;

/// The ranks of one machine take its devices in turn.
Client open_own_device() {
  MPI_Comm machine{};
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  int local_rank = 0;
  MPI_Comm_rank(machine, &local_rank);
  MPI_Comm_free(&machine);

  const std::string best = default_device();
  const std::string backend = best.substr(0, best.find(':'));
  const std::size_t devices = std::max<std::size_t>(find_backend(backend).devices().size(), 1);
  return Client(backend + ":" + std::to_string(local_rank % devices));
}

/// Each rank's part of a matrix of `m` rows, in elements.
struct Shares {
  Shares(int ranks, int columns) {
    for (int rank = 0; rank < ranks; ++rank) {
      starts.push_back(m * rank / ranks * columns);
      counts.push_back(m * (rank + 1) / ranks * columns - starts.back());
    }
  }
  std::vector<int> starts, counts;
};

/// Small integers, whose sums are exact in any order.
std::vector<float> sample_matrix(int elements) {
  std::vector<float> matrix(elements);
  for (int i = 0; i < elements; ++i) matrix[i] = static_cast<float>(i64{i} * i % 17 - 8);
  return matrix;
}

int count_wrong(const std::vector<float>& a, const std::vector<float>& b, const std::vector<float>& c) {
  int wrong = 0;
  for (int i = 0; i < m * n; ++i) {
    float sum = 0;
    for (int step = 0; step < k; ++step) sum += a[i / n * k + step] * b[step * n + i % n];
    wrong += c[i] == sum ? 0 : 1;
  }
  return wrong;
}

bool multiply_together() {
  int rank = 0, ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const Shares of_a(ranks, k), of_c(ranks, n);

  const std::vector<float> a = sample_matrix(rank == root ? m * k : 0);
  std::vector<float> b = rank == root ? sample_matrix(k * n) : std::vector<float>(k * n);
  std::vector<float> own_a(of_a.counts[rank]);
  MPI_Bcast(b.data(), k * n, MPI_FLOAT, root, MPI_COMM_WORLD);
  MPI_Scatterv(a.data(), of_a.counts.data(), of_a.starts.data(), MPI_FLOAT, own_a.data(), of_a.counts[rank], MPI_FLOAT,
               root, MPI_COMM_WORLD);

  const Client client = open_own_device();
  const int rows = of_a.counts[rank] / k;
  const std::vector<float> own_c = matmul(client.upload(own_a, {rows, k}), client.upload(b, {k, n})).read<float>();
  std::printf("rank %d multiplied %d rows on %s\n", rank, rows, client.name().c_str());

  std::vector<float> c(rank == root ? m * n : 0);
  MPI_Gatherv(own_c.data(), of_c.counts[rank], MPI_FLOAT, c.data(), of_c.counts.data(), of_c.starts.data(), MPI_FLOAT,
              root, MPI_COMM_WORLD);
  if (rank != root) return true;
  const int wrong = count_wrong(a, b, c);
  std::printf("%d of %d elements are wrong\n", wrong, m * n);
  return wrong == 0;
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  try {
    const bool is_right = multiply_together();
    MPI_Finalize();
    return is_right ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return MPI_Abort(MPI_COMM_WORLD, 1);  // the other ranks would wait for this one for ever
  }
}
