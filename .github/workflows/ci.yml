name: CI

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.command }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        command:
          - .ci/run
          - make test-all VERSIONS=15
          - make test-all VERSIONS=16
          - make test-all VERSIONS=17
    steps:
      - uses: actions/checkout@v4
      # Servers that the distribution lacks, and the S3 store, come from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: ${{ matrix.command }}
