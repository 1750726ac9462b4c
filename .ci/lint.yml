# The tools behind `./dev lint`.
name: kiln-lint
channels: [conda-forge]
dependencies:
  - clang-tools=22.1.0
  - jq
  - mypy
  - shellcheck
