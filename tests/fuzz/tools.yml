# The compiler behind `./dev fuzz`.
name: kiln-fuzz
channels: [conda-forge]
dependencies:
  - clangxx=22.1.0
  - compiler-rt=22.1.0
