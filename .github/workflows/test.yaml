name: Test

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: Kubernetes ${{ matrix.kubernetes }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        kubernetes: [1.32.3, 1.34.3]
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt
      - run: sudo modprobe br_netfilter
      - run: sudo -E env "PATH=$PATH" e2e/test
        env:
          KUBERNETES: ${{ matrix.kubernetes }}
          RUSTUP_TOOLCHAIN: "1.95"

  demo:
    name: Quick start on ${{ matrix.tool }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        tool: [kind, minikube]
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: e2e/demo ${{ matrix.tool }} && e2e/demo down

  plugin:
    name: Plugin on ${{ matrix.system }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        system: [macos-15, windows-2025]
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo +1.95 run --locked --bin kubectl-mcp -- import e2e/tests/installed/laptop.json
        env: {AWS_LC_SYS_PREBUILT_NASM: "1"}
