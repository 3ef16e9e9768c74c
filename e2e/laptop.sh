# shellcheck shell=bash
# The tools that run a cluster in Docker. Each function takes a tool and a cluster's name, and each tool
# writes only to $KUBECONFIG. A Mac's bash 3.2 runs this and e2e/demo.

default_tool() {
  local tool
  if docker info >/dev/null 2>&1; then
    for tool in kind k3d minikube; do command -v $tool >/dev/null && echo $tool && return; done
    echo "error: Docker runs, but makes no cluster by itself: install kind, k3d or minikube" >&2
  elif [[ -f /etc/debian_version ]]; then
    echo "Docker does not answer, so the demo uses the embedded cluster." >&2
    echo embedded && return
  else
    echo "error: the demo needs Docker, with kind, k3d or minikube: install and start it" >&2
  fi
  return 1
}

create_cluster() {
  case $1 in
    kind) kind create cluster --name "$2" --wait 5m ;;
    # Its own default can be older than the chart allows.
    k3d) k3d cluster create "$2" --image rancher/k3s:v1.34.3-k3s1 ;;
    minikube) minikube start --profile "$2" ;;
  esac
}

write_kubeconfig() {
  case $1 in
    kind) kind get kubeconfig --name "$2" >"$KUBECONFIG.new" && mv "$KUBECONFIG"{.new,} ;;
    k3d) k3d kubeconfig get "$2" >"$KUBECONFIG.new" && mv "$KUBECONFIG"{.new,} ;;
    minikube) minikube update-context --profile "$2" ;;
  esac
}

load_image() {
  case $1 in
    kind) kind load docker-image "$3" --name "$2" ;;
    k3d) k3d image import "$3" --cluster "$2" ;;
    minikube) minikube image load "$3" --profile "$2" ;;
  esac
}

delete_cluster() {
  case $1 in
    kind) kind delete cluster --name "$2" ;;
    k3d) k3d cluster delete "$2" ;;
    minikube) minikube delete --profile "$2" ;;
  esac
}
