# Everything that Kiln and its tests build against. `./dev` creates this environment.
name: kiln
channels: [conda-forge]
dependencies:
  # Plugins must load into programs built with Debian 12's compiler, so nothing may need a newer libstdc++.
  - gcc=12
  - gxx=12
  - cmake
  - ninja
  - ccache
  - fmt
  - xxhash
  - nlohmann_json
  - dlpack
  - taskflow
  - cli11
  - catch2
  - mpfr
  - llvmdev=22.1.0
  - zlib
  - zstd
  - libxml2-devel
  - cuda-version=13.0
  - cuda-nvrtc-dev
  - cuda-cudart-dev
  - cuda-driver-dev
  - spirv-tools
  - spirv-headers
  - libvulkan-headers
  - libvulkan-loader
  - vulkan-validation-layers
  - vulkan-memory-allocator
