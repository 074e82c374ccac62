# Functions with which the groups install their tools.

# Installs the Debian packages that are missing.
install_debian() {
  if dpkg --status "$@" >/dev/null 2>&1; then return; fi
  local as_root=()
  if ((EUID != 0)); then as_root=(sudo); fi
  "${as_root[@]}" apt-get update --quiet
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install --yes --quiet --no-install-recommends "$@"
}

# Installs packages from conda-forge in a folder of this name, and prints the folder.
install_conda() {
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/warpsim/$1
  shift
  if [[ ! -e $prefix/installed ]]; then
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@" >&2 || return
    touch "$prefix/installed"
  fi
  echo "$prefix"
}

# Installs this release of nvcc, and prints its folder. It needs g++ 12 or older.
install_nvcc() {
  install_conda "cuda-$1" "cuda-version=${1%.*}" "cuda-nvcc-tools=$1" "cuda-nvcc-impl=$1" \
    cuda-cudart-dev cuda-cccl
}
