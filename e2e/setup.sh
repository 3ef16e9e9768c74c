# shellcheck shell=bash
# The steps that the scripts in e2e and bench share. Source it from the top of the repository.

export E2E_TOOLS=${E2E_TOOLS:-/var/tmp/mcp-operator-tools}
IMAGE_TAG=dev

step() { printf '\n== %s (%ds)\n' "$*" "$SECONDS"; }

check_machine() {
  local program status=0
  for program in cargo cc micromamba; do
    command -v $program >/dev/null || { echo "$0 needs $program on the PATH" >&2; status=1; }
  done
  ((status == 0)) && e2e/cluster install
}

# once NAME FUNCTION [FILE...]: has FUNCTION fill $E2E_TOOLS/NAME, again whenever it or a FILE changes.
once() {
  local folder=$E2E_TOOLS/$1 fill=$2 recipe
  recipe=$({ declare -f "$fill" finish_image; cat /dev/null "${@:3}"; } | sha256sum)
  [[ -f $folder.recipe && $(<"$folder.recipe") == "$recipe" ]] && return
  echo "Installing $folder"
  rm -rf "$folder" "$folder.recipe"
  "$fill" "$folder"
  echo "$recipe" >"$folder.recipe"
}

# Completes a root folder whose /usr/local is a conda environment: it lacks only glibc and a shell.
finish_image() {
  local root=$1 program=$2
  ldd "$root/usr/local/bin/$program" /lib/*-linux-gnu/lib{dl.so.2,m.so.6,pthread.so.0,rt.so.1,util.so.1} |
    grep -oP '(?<!\S)/lib(64)?/[^\s:]+' | sort -u | xargs cp -L --parents -t "$root"
  mkdir -p "$root/bin" "$root/usr/bin"
  cp /bin/busybox "$root/bin/"
  ln -s busybox "$root/bin/sh"
  ln -s ../../bin/busybox "$root/usr/bin/env"
  rm -rf "$root/usr/local/include"
  chmod -R a+rX "$root"
}

# node_image ROOT [PACKAGE]: with that package alone, or else with those of the tests.
node_image() {
  micromamba create -y -q --always-copy -p "$1/usr/local" -c conda-forge nodejs=22
  (($# > 1)) || cp e2e/sdk/package.json "$1/"
  PATH=$1/usr/local/bin:$PATH npm install --prefix "$1" --silent --no-audit --no-fund --ignore-scripts "${@:2}"
  ln -s ../../../node_modules/.bin/mcp-server-everything "$1/usr/local/bin/"
  finish_image "$1" node
}

python_image() {
  micromamba create -y -q --always-copy -p "$1/usr/local" -c conda-forge python=3.12 pip
  "$1/usr/local/bin/python" -m pip install -q --root-user-action ignore -r e2e/sdk/requirements.txt
  # The conformance suite's fixture server comes only with the SDK's source archive.
  "$1/usr/local/bin/python" -m pip download -q --no-deps --no-binary mcp -d "$1/source" "$(grep ^mcp== e2e/sdk/requirements.txt)"
  tar -xzf "$1"/source/mcp-*.tar.gz -C "$1/usr/local/lib/python3.12/site-packages" --strip-components 4 \
    --wildcards '*/everything-server/mcp_everything_server'
  rm -r "$1/source"
  "$1/usr/local/bin/python" -m compileall -q -j 0 "$1/usr/local/lib/python3.12" >/dev/null || true
  sed -i '1s|.*|#!/usr/local/bin/python|' "$1/usr/local/bin/mcp-server-time"
  finish_image "$1" python
}

# The official SDKs and published servers. Each folder is both an image's root and a runtime for clients.
install_runtimes() {
  once node node_image e2e/sdk/package.json
  once python python_image e2e/sdk/requirements.txt
  install -D -m 644 -t "$E2E_TOOLS/node/sdk" e2e/sdk/*.mjs
  install -D -m 644 -t "$E2E_TOOLS/python/sdk" e2e/sdk/*.py
}

linters() {
  micromamba create -y -q -p "$1" -c conda-forge python=3.12 shellcheck ruff mypy cargo-deny actionlint
  npm install --prefix "$1" --silent --no-audit --no-fund oxlint@1
}

# Unpacked and not installed, which would start them on the host.
debian_servers() (
  mkdir -p "$1" && cd "$1" || return
  apt-get update -qq
  apt-get download -qq -o APT::Sandbox::User=root nginx prometheus docker-registry tinyproxy-bin
  for package in *.deb; do dpkg -x "$package" .; done
)

# Debian's Prometheus is built without Kubernetes discovery, so only its promtool is used.
conda_servers() {
  micromamba create -y -q -p "$1" -c conda-forge kubernetes-helm=3 prometheus=2 traefik=3 cosign=3 crane syft
  micromamba install -y -q -p "$1" -c conda-forge --no-deps kubectl-krew
}

# With which `kubectl mcp import --resolve` asks a Python index.
resolver() {
  micromamba create -y -q -p "$1" -c conda-forge uv
}

# What the tests' private index offers.
published_packages() {
  npm install --prefix "$1" --silent --no-audit --no-fund --ignore-scripts \
    @modelcontextprotocol/server-{everything,filesystem,memory}@2026.8.31 kubernetes-mcp-server@0.0.67
  "$E2E_TOOLS/python/usr/local/bin/python" -m pip download -q -d "$1/wheels" mcp-server-time==2026.10.19
}

# Those with whom people sign in. Chromium is installed on the host.
parties() {
  micromamba create -y -q -p "$1" -c conda-forge gitea=1.25
  npm install --prefix "$1" --silent --no-audit --no-fund --ignore-scripts @anthropic-ai/claude-code@2.1.358
  ln -s "$1"/node_modules/@anthropic-ai/claude-code-linux-*64/claude "$1/"
}

use_test_tools() {
  PATH=$E2E_TOOLS/linters/bin:$E2E_TOOLS/linters/node_modules/.bin:$E2E_TOOLS/cluster/bin:$E2E_TOOLS/node/usr/local/bin:$PATH
}

install_test_tools() {
  use_test_tools
  once linters linters
  once debian debian_servers
  once conda conda_servers
  once resolver resolver
  once packages published_packages
  once parties parties
  [[ -x /usr/bin/chromium ]] || { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-liberation >/dev/null; }
}

# build PROFILE
build() {
  cargo build --locked --bins --examples --profile "$1"
  find_built "$1"
}

find_built() {
  BUILT=$(cargo metadata --format-version 1 --no-deps | jq -r .target_directory)/$(rustc --print host-tuple)/${1/dev/debug}
}

# With a target folder of its own, or Cargo could take one checkout's programs for the other's.
previous_release() (
  mkdir -p "$1"
  git archive "$commit" | tar -x -C "$1"
  cd "$1" || return
  # An example turns on the features of the tests' dependencies, which this checkout's programs have too.
  CARGO_TARGET_DIR=target cargo build --locked --bin mcp-operator --bin mcp-adapter --example echo --profile "$profile"
  mv target/*/"${profile/dev/debug}"/mcp-{operator,adapter} .
  rm -r target
)

# build_previous COMMIT [release]: puts that commit's files and programs in $PREVIOUS_RELEASE.
build_previous() {
  local commit profile=${2:-dev}
  commit=$(git rev-parse --verify --quiet "$1^{commit}") || { echo "$1 is not a commit of this repository" >&2; return 2; }
  export PREVIOUS_RELEASE=$E2E_TOOLS/$profile-$commit
  once "$profile-$commit" previous_release
}

# load_programs IMAGE FILE...: an image with only these static programs and CA roots. The first is its entrypoint.
load_programs() {
  local root
  root=$(mktemp -d)
  chmod 755 "$root"
  install -D -s -t "$root/usr/local/bin" "${@:2}"
  install -D -m 644 -t "$root/etc/ssl/certs" /etc/ssl/certs/ca-certificates.crt
  e2e/cluster image "$1" "$root" "/usr/local/bin/${2##*/}"
  rm -rf "$root"
}

load_own_images() {
  load_programs localhost/mcp-operator:$IMAGE_TAG "$BUILT/mcp-operator" "$BUILT/mcp-adapter"
  load_programs localhost/fixture:1 "$BUILT/examples/fixture"
}

load_images() {
  load_own_images
  e2e/cluster image localhost/node-servers:1 "$E2E_TOOLS/node"
  e2e/cluster image localhost/python-servers:1 "$E2E_TOOLS/python"
}

restricted_namespace() {
  e2e/cluster exec kubectl create namespace "$1"
  e2e/cluster exec kubectl label namespace "$1" pod-security.kubernetes.io/enforce=restricted
}

# A new cluster, with the images and the operator.
start_cluster() {
  e2e/cluster down
  e2e/cluster up
  load_images
  restricted_namespace mcp-operator
  install_operator
}

# From the packaged chart and outside the checkout, as a user would get it. Tests have their remote servers on the node.
install_operator() (
  cluster=$PWD/e2e/cluster folder=$(mktemp -d)
  trap 'rm -r "$folder"' EXIT
  "$cluster" exec helm package charts/mcp-operator --destination "$folder" >/dev/null
  cd "$folder" || return
  "$cluster" exec helm install mcp-operator mcp-operator-*.tgz --namespace mcp-operator --wait --hide-notes \
    --set image.repository=localhost/mcp-operator --set image.tag=$IMAGE_TAG --set 'remotes.internal={10.244.0.1}'
)
