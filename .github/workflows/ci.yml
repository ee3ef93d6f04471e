name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - name: Allow the user namespaces that cut the agent CLIs off from the network
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: scripts/lint
      - run: scripts/test
      - run: scripts/test-install

  other-systems:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: macos-15, tests: --bins }
          - { os: windows-2025, tests: --bins --test windows }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - run: cargo clippy --locked -- -D warnings
      - run: cargo build --locked --examples
      - run: cargo test --locked ${{ matrix.tests }}
      - if: runner.os == 'macOS'
        run: scripts/demo
