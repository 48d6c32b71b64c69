# shellcheck shell=bash
# What differs between apt, dnf and zypper. Each has these functions, after its name:
#   _command   sets `install`, from `packages`, `flags` and `may_remove`
#   _simulate  sets `output` to what it says of that command, and installs nothing
#   _changes   reads that output, and prints "install|reinstall|downgrade|remove NAME [VERSION]" lines
#   _install   runs the command
# Our own flags come after the operator's, so that none of theirs can turn a simulation into an install.
# shellcheck source=healing/hooks/lib/common.sh
source "${BASH_SOURCE[0]%/*}/common.sh"

packages=() flags=() may_remove='' output=''
lock_wait_seconds=300

find_package_manager() {
  local program
  for program in apt-get dnf zypper; do
    if has_program $program; then
      echo "${program%-get}"
      return
    fi
  done
  return 1
}

apt_command() {
  # needrestart would restart every daemon that uses an upgraded library, the scheduler's too.
  export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
  install=(apt-get install "${flags[@]}" --yes --reinstall --allow-downgrades
    -o Dpkg::Options::=--force-confold "${packages[@]}")
}

apt_simulate() {
  # A simulation takes no lock. The download takes them all, so another apt is waited for here.
  is_check || output=$(on_node "${install[@]}" --download-only 2>&1) || return
  output=$(on_node "${install[@]}" --simulate 2>&1)
}

# Its lines are "Inst NAME [OLD] (NEW ...)", without [OLD] for a new package, and "Remv NAME [OLD]".
apt_changes() {
  local verb name old new
  while read -r verb name old new _; do
    [[ $verb != Remv && $verb != Purg ]] || echo "remove $name"
    [[ $verb == Inst ]] || continue
    if [[ $old != '['* ]]; then
      echo "install $name ${old#(}"
    elif [[ $old == "[${new#(}]" ]]; then
      echo "reinstall $name ${new#(}"
    elif on_node dpkg --compare-versions "${new#(}" lt "${old//[][]/}"; then
      echo "downgrade $name ${new#(}"
    else
      echo "install $name ${new#(}"
    fi
  done
}

apt_install() { on_node "${install[@]}" -o DPkg::Lock::Timeout=$lock_wait_seconds; }

dnf_command() {
  # Without `best`, dnf is content with the version that is installed. --nobest overrides it.
  install=(dnf install "${flags[@]}" --assumeyes --setopt=best=True ${may_remove:+--allowerasing} "${packages[@]}")
}

dnf_simulate() {
  # --assumeno overrides --assumeyes, and makes dnf exit with 1.
  output=$(on_node "${install[@]}" --assumeno --color=never 2>&1) || true
  grep -qE '^(Transaction Summary|Nothing to do)' <<<"$output"
}

# A long name has a line to itself. "replacing NAME.ARCH" is a removal, unless NAME is installed anew.
dnf_changes() {
  awk '/^Transaction Summary/ { exit }
    /^[^ ]/ { verb = ""; long_name = "" }
    /^(Installing|Upgrading)/ && !/Groups|profiles/ { verb = "install"; next }
    /^Reinstalling/ { verb = "reinstall"; next }
    /^Downgrading/ { verb = "downgrade"; next }
    /^Removing/ && !/Groups/ { verb = "remove"; next }
    verb == "" || NF == 0 { next }
    $1 == "replacing" { if (NF == 3) sub(/\.[^.]*$/, "", $2); replaced[$2]; next }
    NF == 1 { long_name = $1; next }
    long_name != "" { $0 = long_name " " $0; long_name = "" }
    { print verb, $1, $3; listed[$1] }
    END { for (name in replaced) if (!(name in listed)) print "remove", name }'
}

dnf_install() { on_node "${install[@]}"; }

zypper_command() {
  install=(zypper --non-interactive install "${flags[@]}" --oldpackage ${may_remove:+--force-resolution} "${packages[@]}")
}

# These codes come with a finished install: a reboot is advised (102), zypper has updated itself (103),
# a repository was skipped (106), a scriptlet failed (107). The driver on disk is checked afterwards.
run_zypper() { on_node zypper "$@" || [[ $? =~ ^10[2367]$ ]]; }

zypper_simulate() {
  output=$(run_zypper --non-interactive --xmlout install "${flags[@]}" --dry-run "${install[@]:3+${#flags[@]}}" 2>&1)
}

zypper_changes() {
  awk 'function value(key) {
      match($0, " " key "=\"[^\"]*")
      return substr($0, RSTART + length(key) + 3, RLENGTH - length(key) - 3)
    }
    /<to-/ { verb = /<to-downgrade/ ? "downgrade" : /<to-remove/ ? "remove" : /<to-reinstall/ ? "reinstall" : "install" }
    /<\/to-/ { verb = "" }
    verb != "" && /<solvable / { print verb, value("name"), value("edition") }'
}

zypper_install() { ZYPP_LOCK_TIMEOUT=$lock_wait_seconds run_zypper "${install[@]:1}"; }

# The first is apt's and the second zypper's. dnf waits by itself, unless it has exit_on_lock.
is_locked() {
  grep -qE 'Could not get lock|System management is locked|already locked by' <<<"$output"
}

# Why the simulation failed. The words are our own, since the manager's may hold a repository's token.
cause_of_failure() {
  case $output in
    *'Command line option'* | *'unrecognized arguments'* | *'The flag '*' is not known'*)
      echo "it does not know a flag after --" ;;
    *'exclude filtering'*)
      echo "its configuration excludes a package that is needed; \`-- --disableexcludes=main\` lifts the excludes of dnf.conf" ;;
    *'Held packages were changed'*)
      echo "a package that must change is held; \`-- --allow-change-held-packages\` allows that" ;;
    *'remove lock to allow'*) echo "a package that must change is locked; see \`zypper locks\`" ;;
    *'Unable to locate package'* | *'has no installation candidate'* | *"' was not found"* | \
      *'No match for argument'* | *'No provider of'* | *'not found in package names'*)
      echo "no repository that it can read has such a package" ;;
    *'Failed to fetch'* | *'Failed to download metadata'*) echo "a repository cannot be read" ;;
    *'nothing provides'* | *'but it is not installable'*) echo "no repository has a package that is needed" ;;
    *'conflicts with'*) echo "it conflicts with a package; --may-remove can allow the removal of that one" ;;
    *'unmet dependencies'*) echo "the dependencies cannot be met, as when a package is held or pinned" ;;
    *) echo "run it by hand to see why" ;;
  esac
}
