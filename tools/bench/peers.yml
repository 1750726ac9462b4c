# The libraries that kiln-bench measures Kiln against. Nothing else links them.
name: kiln-peers
channels: [conda-forge]
dependencies:
  - openblas
  - mkl-devel
  - onednn
  - libxsmm
  - eigen
  - pocl-cpu
  - ocl-icd
  - opencl-headers
  - cuda-version=13.0
  - libcublas-dev
