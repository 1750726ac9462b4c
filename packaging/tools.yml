# The tool behind `./dev package`.
name: kiln-package
channels: [conda-forge]
dependencies:
  - rattler-build
