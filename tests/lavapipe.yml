# Mesa's software Vulkan driver, on which `./dev test` runs the Vulkan backend. It needs another LLVM than Kiln's own.
name: kiln-lavapipe
channels: [conda-forge]
dependencies:
  - mesa-lavapipe=26.2
