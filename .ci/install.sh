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

# Installs this release of nvcc from conda-forge, and prints its folder. It needs g++ 12 or older.
install_nvcc() {
  local release=$1
  local cuda=${XDG_CACHE_HOME:-$HOME/.cache}/warpsim/cuda-$release
  if [[ ! -e $cuda/installed ]]; then
    rm -rf "$cuda"
    micromamba create --yes --quiet --prefix "$cuda" --channel conda-forge \
      "cuda-version=${release%.*}" "cuda-nvcc-tools=$release" "cuda-nvcc-impl=$release" \
      cuda-cudart-dev cuda-cccl >&2 || return
    touch "$cuda/installed"
  fi
  echo "$cuda"
}
