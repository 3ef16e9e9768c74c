# shellcheck shell=bash
# What the release scripts share. A Mac's bash 3.2 runs it too.

# Paths that the caller gave, before the folder changes.
case ${DIST:-/} in /*) ;; *) DIST=$PWD/$DIST ;; esac
if [[ -f ${COSIGN_KEY:-} ]]; then COSIGN_KEY=$(realpath "$COSIGN_KEY"); fi
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

VERSION=$(sed -n 's/^version = "\(.*\)".*/\1/p' Cargo.toml)
DIST=${DIST:-$PWD/target/dist/$VERSION}
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT

fail() { echo "error: $*" >&2; exit 1; }
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "release/${0##*/}" >&2; exit 2; }
need() { for program; do command -v "$program" >/dev/null || fail "$program is not on the PATH: see docs/releasing.md"; done; }

# Sets PLATFORM to the name that registries and krew have for a Rust target, and finds the target's C compiler.
check_target() {
  local compiler=cc
  case $1 in
    x86_64-unknown-linux-gnu) PLATFORM=linux-amd64 compiler=x86_64-linux-gnu-gcc ;;
    aarch64-unknown-linux-gnu) PLATFORM=linux-arm64 compiler=aarch64-linux-gnu-gcc ;;
    x86_64-pc-windows-gnu) PLATFORM=windows-amd64 compiler=x86_64-w64-mingw32-gcc ;;
    x86_64-apple-darwin) PLATFORM=darwin-amd64 ;;
    aarch64-apple-darwin) PLATFORM=darwin-arm64 ;;
    *) fail "$1 is not a target of the release: see docs/releasing.md" ;;
  esac
  [[ $PLATFORM != darwin-* || $(uname) == Darwin ]] || fail "$1 needs Apple's SDK: build it on a Mac"
  need cargo jq "$compiler"
  [[ -d $(rustc --print target-libdir --target "$1") ]] || fail "Rust lacks $1: run rustup target add $1"
  export "CARGO_TARGET_$(tr a-z- A-Z_ <<<"$1")_LINKER=$compiler"
}

read_destination() {
  (($# == 2)) || usage
  REGISTRY=${1%/} HOMEPAGE=${2%/}
  [[ $REGISTRY =~ ^(localhost|[a-z0-9.-]+[.:][a-z0-9]+)(/[a-z0-9._-]+)*$ ]] ||
    fail "$REGISTRY is not a registry: write a host and a path in lower case, such as registry.example.com/team"
  [[ $HOMEPAGE =~ ^https://[A-Za-z0-9.:/_~-]+$ ]] ||
    fail "$HOMEPAGE is not the repository's address: write it as https://github.com/OWNER/mcp-operator"
  CHART=$REGISTRY/charts/mcp-operator
}

# The chart is pushed last, so a release that failed on the way can be run again.
check_publishing() {
  need crane helm cosign syft jq
  [[ $(grep -cx -e "version: $VERSION" -e "appVersion: $VERSION" charts/mcp-operator/Chart.yaml) == 2 ]] ||
    fail "Cargo.toml has the version $VERSION: give Chart.yaml the same version and appVersion"
  [[ ${COSIGN_KEY:-} ]] || fail "set COSIGN_KEY to the key that signs: cosign generate-key-pair makes one"
  cosign public-key --key "$COSIGN_KEY" >"$WORK/cosign.pub" || fail "cannot use COSIGN_KEY: check it and COSIGN_PASSWORD"
  local answer
  if answer=$(crane digest "$CHART:$VERSION" 2>&1); then fail "$CHART:$VERSION is already released: raise the version"; fi
  # Some registries deny what does not exist yet.
  [[ $answer =~ _UNKNOWN|NOT_FOUND|DENIED ]] || fail "cannot read $REGISTRY: check its name, and run crane auth login. $answer"
}
