name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  DIST: dist
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup toolchain install 1.95 --profile minimal --target aarch64-apple-darwin,x86_64-apple-darwin
      - run: release/build aarch64-apple-darwin
      - run: release/build x86_64-apple-darwin
      - uses: actions/upload-artifact@v4
        with: {name: macos, path: dist/*.tar.gz}

  release:
    needs: macos
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
      packages: write
    defaults:
      run: {shell: "bash -elo pipefail {0}"}
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - name: The tag is the version
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: actions/download-artifact@v4
        with: {name: macos, path: dist}
      - uses: mamba-org/setup-micromamba@v2
        with: {environment-name: release, create-args: crane syft cosign=3 kubernetes-helm=4}
      - run: sudo apt-get update && sudo apt-get install -y gcc-aarch64-linux-gnu gcc-mingw-w64-x86-64
      - run: rustup toolchain install 1.95 --profile minimal --target aarch64-unknown-linux-gnu,x86_64-pc-windows-gnu
      - run: crane auth login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
      - run: release/run "ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
        env:
          COSIGN_KEY: env://SIGNING_KEY
          SIGNING_KEY: ${{ secrets.COSIGN_KEY }}
          COSIGN_PASSWORD: ${{ secrets.COSIGN_PASSWORD }}
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*.*
