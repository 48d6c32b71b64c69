# shellcheck shell=bash
# The driver's files on disk, and whether the kernel would load them.
# shellcheck source=healing/hooks/lib/common.sh
source "${BASH_SOURCE[0]%/*}/common.sh"

is_loaded() { [[ -d $root/sys/module/$1 ]]; }

# is_on_disk MODULE [KERNEL]
is_on_disk() { on_node modinfo -k "${2:-$kernel}" -n "$1" >/dev/null 2>&1; }

# Whether the kernel loads only signed modules. Secure Boot enforces that through the kernel's
# lockdown, which shim can be told to waive. So the firmware's SecureBoot variable counts only where
# the lockdown cannot be read.
needs_signatures() {
  local lockdown=$root/sys/kernel/security/lockdown
  local secure_boot=$root/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c
  if grep -qsx Y "$root/sys/module/module/parameters/sig_enforce"; then
    return 0
  elif [[ -r $lockdown ]]; then
    [[ $(<"$lockdown") != *'[none]'* ]]
  else
    # Four bytes of attributes come before the value.
    [[ -r $secure_boot && $(od -An -tu1 "$secure_boot") == *' 1' ]]
  fi
}

# Whether the kernel may trust the key with this name or id, both of which /proc/keys shows. In a
# container that file may show no certificate, and then no key can be ruled out.
may_trust_key() {
  local keys
  keys=$(grep -s ' asymmetri ' "$root/proc/keys") || return 0
  [[ $keys == *"$1"* ]]
}

# Prints why that kernel would not load the driver that is on disk for it, if it would not.
load_obstacle() {
  local release=$1 module built_for signer
  if ! is_on_disk "$driver" "$release"; then
    echo "the kernel $release has no $driver on disk"
    return
  fi
  built_for=$(on_node modinfo -k "$release" -F vermagic "$driver")
  if [[ ${built_for%% *} != "$release" && $(on_node modinfo -k "$release" -n "$driver") != */weak-updates/* ]]; then
    echo "the $driver on disk is built for another kernel"
    return
  fi
  needs_signatures || return 0
  for module in "$driver" ib_core mlx_compat; do
    # Another kernel's own ib_core is signed with a key that only that kernel has.
    [[ $release == "$kernel" || $module != ib_core ]] || continue
    [[ $(on_node modinfo -k "$release" -n "$module" 2>/dev/null) == *.ko* ]] || continue
    signer=$(on_node modinfo -k "$release" -F signer "$module")
    if [[ -z $signer ]]; then
      echo "the $module on disk is unsigned, and the kernel loads only signed modules, as under Secure Boot"
      return
    elif ! may_trust_key "$signer"; then
      echo "the $module on disk is signed with a key that is not enrolled for Secure Boot; see \`mokutil --import\`"
      return
    fi
  done
}

need_driver_on_disk() {
  local obstacle
  obstacle=$(load_obstacle "$kernel")
  [[ -z $obstacle ]] || fail "$obstacle"
}

# Says what is loaded and what is on disk, for the message of an install that failed halfway.
driver_state() {
  local running="no $driver is loaded" obstacle
  ! is_loaded "$driver" || running="$driver is still loaded"
  obstacle=$(load_obstacle "$kernel")
  if ! is_on_disk "$driver"; then
    echo "$running, and the driver is gone from the disk"
  elif [[ -n $obstacle ]]; then
    echo "$running, and $obstacle"
  elif [[ ${IBMEDIC_INSTALLED_FLAVOR:-} == vendor && $(on_node modinfo -k "$kernel" -F intree "$driver") == Y ]]; then
    echo "$running, but the vendor's is gone from the disk, and the next boot takes the kernel's own"
  else
    echo "$running, and one is on disk for the next boot"
  fi
}
