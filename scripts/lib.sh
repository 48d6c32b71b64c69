# shellcheck shell=bash
# Shared by the scripts beside it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${IBMEDIC_CACHE:-$root/.cache}

say() { printf '==> %s\n' "$*" >&2; }

# timed NAME COMMAND... runs the command, and says how long it took.
timed() {
  local name=$1 began=$SECONDS
  shift
  "$@"
  say "$name took $((SECONDS - began)) s"
}

# Installs what is missing of the named lists in scripts/packages/.
install_packages() {
  local list package missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    say "This is not Debian, so nothing is installed. scripts/packages/ lists what is needed."
    return
  fi
  for list in "$@"; do
    while read -r package; do
      [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
        missing+=("$package")
    done < <(grep -v '^#' "$root/scripts/packages/$list")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  say "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# install_node_modules FOLDER installs what that folder's package-lock.json lists, unless it is there.
install_node_modules() {
  command -v npm >/dev/null || install_packages node
  [[ $1/node_modules -nt $1/package-lock.json ]] || (cd "$1" && npm ci --silent --ignore-scripts)
}

# build PRESET [TARGET]
build() {
  local options=(-DIBMEDIC_SOURCES="$cache/sources")
  "$root/scripts/fetch-sources" || say "CivetWeb's source cannot be had, so this build may refuse TLS and IPv6."
  [[ -z ${CI:-} ]] || options+=(-DIBMEDIC_WARNINGS_AS_ERRORS=ON)
  say "Building ($1)"
  (cd "$root" && cmake --preset "$1" "${options[@]}" >/dev/null &&
    cmake --build --preset "$1" --parallel "$(nproc)" --target "${2:-all}")
}

# apt-get on package lists of our own, for the sources in $cache/apt/NAME/sources.list.d. It needs
# no root, and leaves the machine's lists and packages alone.
private_apt() {
  local home=$cache/apt/$1
  shift
  mkdir -p "$home/lists/partial" "$home/cache"
  apt-get -qq -o Dir::Etc::sourcelist=/dev/null -o Dir::Etc::sourceparts="$home/sources.list.d" \
    -o Dir::State::lists="$home/lists" -o Dir::Cache="$home/cache" \
    -o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none "$@"
}

# The Debian mirror that this machine uses.
debian_mirror() {
  # shellcheck disable=SC2016  # apt expands these
  apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' 'Created-By: Packages' |
    awk '$2 ~ /^(bookworm|trixie|stable|oldstable)$/ && !found { print $1; found = 1 }' |
    grep . || echo http://deb.debian.org/debian/
}

# use_suite NAME deb|deb-src SUITE prepares `private_apt NAME`.
use_suite() {
  mkdir -p "$cache/apt/$1/sources.list.d"
  echo "$2 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(debian_mirror) $3 main" \
    >"$cache/apt/$1/sources.list.d/debian.list"
  private_apt "$1" update --error-on=any
}

# conda_tools NAME PACKAGE... installs from conda-forge into $cache/tools/NAME.
conda_tools() {
  local target=$cache/tools/$1
  shift
  [[ ! -d $target ]] || return 0
  command -v micromamba >/dev/null || { say "micromamba is not installed, and is needed for: $*" && return 1; }
  say "Installing from conda-forge into $target: $*"
  micromamba create --yes --quiet --prefix "$target" --channel conda-forge "$@" >/dev/null || { rm -rf "$target" && return 1; }
}
