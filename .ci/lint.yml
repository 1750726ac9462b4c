# The tools behind `./dev lint`.
name: kiln-lint
channels: [conda-forge]
dependencies:
  - clang-tools=22.1.0
  - clang-22=22.1.0  # the built-in headers that clang-tidy needs
  - llvm-openmp  # omp.h, for the benchmark
  - jq
  - mypy
  - shellcheck
