# shellcheck shell=bash
# What the shipped hooks share. Each hook first checks all that it needs, then calls end_of_checks,
# and only then changes anything. ibmedic also runs that first part alone, as the precondition gate.
set -Eeuo pipefail
shopt -s nullglob
export LC_ALL=C

root=${IBMEDIC_ROOTFS:?this is a hook of ibmedic, and is run by \`ibmedic heal\`}
root=${root%/}
# shellcheck disable=SC2034  # for the hooks
kernel=${IBMEDIC_KERNEL:-}
driver=${IBMEDIC_DRIVER_MODULE:-}
expected=${IBMEDIC_EXPECT_VERSION:-}

# ibmedic shows what `fail`, `busy` and `plan` print to anyone who asks. So they never quote another
# program's output, which can hold tokens.
fail() {
  printf '\nibmedic error: %s\n' "$*"
  exit 1
}
plan() { echo "ibmedic plan: $*"; }
# The stack is in use, and all is as it was. ibmedic gives the attempt back.
busy() {
  printf '\nibmedic busy: %s\n' "$*"
  exit 75
}

# Has a function called when the hook ends, also by a failure or by its timeout.
cleanups=()
at_exit() {
  cleanups+=("$1")
  trap clean_up EXIT
}

clean_up() {
  local cleanup
  for cleanup in "${cleanups[@]}"; do "$cleanup" || true; done
}

# Without this, a command that fails unforeseen would end the hook with no word of where.
trap '((BASH_SUBSHELL > 0)) || fail "the hook stopped at line $LINENO of ${BASH_SOURCE[0]##*/}; see hook.log"' ERR

is_check() { [[ ${IBMEDIC_STEP:-} == check ]]; }
end_of_checks() { ! is_check || exit 0; }

needs_reboot() {
  echo "A reboot is needed: $*"
  exit 194
}

# Prints the subject of each finding of the named checks, one on a line.
subjects_of() {
  local findings finding subject
  read -ra findings <<<"${IBMEDIC_FINDINGS:-}"
  for finding in "${findings[@]}"; do
    subject=${finding#*:}
    [[ " $* " != *" ${finding%%:*} "* ]] || printf '%b\n' "${subject//%/\\x}"
  done
}

# Prints the path of a program on the node. Programs are never taken from the container, or from the
# machine on which the node's tree is mounted.
path_of() {
  local folder
  [[ $1 != /* ]] || { [[ -x $root$1 ]] && echo "$1"; return; }
  for folder in /usr/local/sbin /usr/local/bin /usr/sbin /usr/bin /sbin /bin; do
    if [[ -x $root$folder/$1 || -L $root$folder/$1 ]]; then
      echo "$folder/$1"
      return
    fi
  done
  return 1
}

has_program() { path_of "$1" >/dev/null; }

need_programs() {
  local name
  for name; do has_program "$name" || fail "$name is not installed"; done
}

# Whether the node's programs must be run through chroot. A root without /bin/sh is a test's tree,
# whose stand-ins are run directly.
is_other_system() { [[ -n $root && (-e $root/bin/sh || -L $root/bin/sh) ]]; }

on_node() {
  local path
  path=$(path_of "$1") || return 127
  shift
  if is_other_system; then chroot "$root" "$path" "$@"; else "$root$path" "$@"; fi
}

# Runs a command on the node's file that its last argument names. The path may lead through an
# absolute link, which resolves correctly only inside the node's root.
on_node_path() {
  local path=${*: -1}
  if is_other_system; then on_node "$@"; else command "${@:1:$#-1}" "$root$path"; fi 2>/dev/null
}

need_space() {
  local place=$1 mebibytes=$2 blocks size total
  while [[ ! -e $root$place/ ]]; do place=${place%/*}; done
  read -r blocks size total < <(stat -f -c '%a %S %b' "$root$place/")
  ((total == 0 || blocks * size >= mebibytes * 1024 * 1024)) || fail "$1 has less than $mebibytes MiB free"
}

need_headers() {
  local build=/lib/modules/$1/build release
  on_node_path test -e "$build/Makefile" || fail "the headers of the kernel $1 are not installed"
  release=$(on_node_path cat "$build/include/generated/utsrelease.h") || return 0
  [[ $release == *"\"$1\""* ]] || fail "$build holds the headers of another kernel"
}

# Fails if another user could change the file or a folder above it, since it is going to be run as
# root.
need_trusted() {
  local path owner mode
  [[ -e $root$1 ]] || fail "$1 does not exist"
  for path in "$root$1" "$(realpath "$root$1")"; do
    while [[ -n $path ]]; do
      read -r owner mode < <(stat -L -c '%u %a' "$path")
      ((owner == 0 || owner == EUID)) || fail "${path#"$root"} belongs to another user"
      if ((8#$mode & 8#022)) && ! [[ -d $path && -k $path ]]; then
        fail "others can write to ${path#"$root"}"
      fi
      path=${path%/*}
    done
  done
}

# The same for all that is inside a folder.
need_trusted_tree() {
  local loose
  need_trusted "$1"
  loose=$(find "$root$1/" ! -type l \( -perm /022 -o ! \( -uid 0 -o -uid "$EUID" \) \) -print -quit)
  [[ -z $loose ]] || fail "others can write to ${loose#"$root"}"
}

# Prints -1, 0 or 1. As in ibmedic itself, only the numbers that both versions have are compared.
compare_versions() {
  local one other index
  [[ $1 =~ [0-9]+([.-][0-9]+)* ]] && read -ra one <<<"${BASH_REMATCH[0]//[.-]/ }"
  [[ $2 =~ [0-9]+([.-][0-9]+)* ]] && read -ra other <<<"${BASH_REMATCH[0]//[.-]/ }"
  for index in "${!one[@]}"; do
    if [[ -n ${other[index]:-} ]] && ((10#${one[index]} != 10#${other[index]})); then
      echo $((10#${one[index]} < 10#${other[index]} ? -1 : 1))
      return
    fi
  done
  echo 0
}

# Prints the vendor's release in a package's version. The kernel packages have its first five
# numbers after "OFED.", followed by numbers of their own.
release_in() {
  if [[ $1 =~ OFED\.(([0-9]+\.){4}[0-9]+) ]]; then echo "${BASH_REMATCH[1]}"; else echo "${1#*:}"; fi
}

meets_expectation() {
  local order
  [[ -n $expected ]] || return 0
  [[ -n $1 ]] || return 1
  order=$(compare_versions "$1" "$expected")
  [[ $order == 0 || ($order == 1 && $expected == '>='*) ]]
}

# Whether the config names exactly this version, which allows a downgrade to it. A lower bound such
# as ">= 5.8" does not.
is_asked_for() { [[ -n $expected && $expected != '>='* ]] && meets_expectation "$1"; }

# Fails unless the vendor's release that is about to be installed suits the expectation and the
# cards, and is no downgrade that nobody asked for.
need_right_release() {
  local present=${IBMEDIC_INSTALLED_VERSION:-${IBMEDIC_LOADED_VERSION:-}}
  [[ ${IBMEDIC_EXPECT_FLAVOR:-vendor} == vendor ]] || fail "the expected driver is not the vendor's"
  if [[ -n $present && $(compare_versions "$1" "$present") == -1 ]] && ! is_asked_for "$1"; then
    fail "$1 is older than the installed $present, and is not the expected version"
  fi
  meets_expectation "$1" || fail "$1 is not the expected $expected"
  [[ $driver != mlx4_core || $(compare_versions "$1" 5.1) == -1 ]] || fail "$1 has no driver for a ConnectX-3"
}

# Fails unless each of the packages is in the comma-separated list.
need_removal_allowed() {
  local allowed=$1 package others=()
  shift
  for package; do
    [[ $package =~ ^[A-Za-z0-9+:._~-]+$ ]] || fail "it cannot be told which packages would be removed"
    [[ ,$allowed, == *,"$package",* ]] || others+=("$package")
  done
  ((${#others[@]} == 0)) || fail "it would remove ${others[*]}; --may-remove can allow that"
}
