# shellcheck shell=bash
# Takes the RDMA stack down and brings it back as it was.
# shellcheck source=healing/hooks/lib/common.sh
source "${BASH_SOURCE[0]%/*}/common.sh"

# On disk, so that a retry still knows what a reload that died halfway had found.
memory=$root/run/ibmedic
openibd=/etc/init.d/openibd
reloads=true

# The loaded modules that must go for the driver to go, each before those that it uses.
stack_modules() {
  local module
  for module in "$driver" ib_core mlx_compat; do with_holders "$module"; done | awk '!seen[$0]++'
}

with_holders() {
  local holder
  [[ -n $1 && -d $root/sys/module/$1 ]] || return 0
  for holder in "$root/sys/module/$1"/holders/*; do with_holders "${holder##*/}"; done
  echo "$1"
}

belongs_to_stack() {
  case $1 in
    "$driver" | ib_* | iw_* | rdma* | *rdma | mlx* | *_ib | nvidia_peermem | nv_peer_mem) ;;
    smc* | siw | efa | bnxt_re | qedr | hfi1 | auxiliary | fwctl) ;;
    *) return 1 ;;
  esac
}

# Prints why the stack cannot be unloaded, if it cannot. Jobs may still be running during the check.
unload_obstacle() {
  local module holders
  for module in $(stack_modules); do
    holders=("$root/sys/module/$module"/holders/*)
    if ! belongs_to_stack "$module"; then
      echo "$module depends on the stack, and is not ours to unload"
      return
    elif ! is_check && ! has_program $openibd && [[ -e $root/sys/module/$module/refcnt ]] &&
      (($(<"$root/sys/module/$module/refcnt") > ${#holders[@]})); then
      echo "$module is in use"
      return
    fi
  done
}

need_reload_tools() {
  [[ -n $kernel ]] || fail "the running kernel is not known"
  [[ -n $driver ]] || fail "it is not known which module the cards need"
  need_programs modprobe modinfo rmmod ip
}

is_on_disk() { on_node modinfo -k "${2:-$kernel}" -n "$1" >/dev/null 2>&1; }

need_driver_on_disk() {
  local built_for
  is_on_disk "$driver" || fail "the kernel $kernel has no $driver on disk"
  built_for=$(on_node modinfo -k "$kernel" -F vermagic "$driver")
  [[ ${built_for%% *} == "$kernel" || $(on_node modinfo -k "$kernel" -n "$driver") == */weak-updates/* ]] ||
    fail "the $driver on disk is built for another kernel"
}

plan_reload() {
  if ! $reloads; then
    plan "ask for a reboot"
  elif has_program $openibd; then
    plan "run \`$openibd restart\`, and restore the modules and IPoIB settings"
  else
    plan "unload and load $(stack_modules | xargs -r), and restore the IPoIB settings"
  fi
}

# A line for each thing to set up again, in the order in which that must be done.
describe_links() {
  local path name pass parent broadcast
  for path in "$root"/sys/class/infiniband/*/parent; do
    name=${path%/parent}
    echo "soft ${name##*/} $(<"$path")"
  done
  for pass in parents children; do
    for path in "$root"/sys/class/net/*; do
      [[ -e $path/type && $(<"$path/type") == 32 ]] || continue
      name=${path##*/}
      if [[ $(<"$path/ifindex") == "$(<"$path/iflink")" ]]; then
        [[ $pass == parents ]] || continue
      else
        [[ $pass == children ]] || continue
        parent=$(grep -lx "$(<"$path/iflink")" "$root"/sys/class/net/*/ifindex)
        parent=${parent%/ifindex}
        broadcast=$(<"$path/broadcast")
        echo "child $name ${parent##*/} 0x${broadcast:24:2}${broadcast:27:2}"
      fi
      echo "wait $name"
      [[ ! -e $path/mode ]] || echo "mode $name $(<"$path/mode")"
      echo "link $name mtu $(<"$path/mtu")"
      (($(<"$path/flags") & 1)) && echo "link $name up"
      on_node ip -o address show dev "$name" scope global | awk '!/ dynamic / { print "address", $2, $4 }'
      on_node ip route show dev "$name" | awk -v name="$name" '!/proto (kernel|dhcp)/ { sub(/ linkdown/, ""); print "route", name, $0 }'
    done
  done
}

remember_stack() {
  [[ ! -s $memory/modules || -d $root/sys/module/$driver ]] || return 0
  mkdir -p "$memory"
  stack_modules | tac >"$memory/modules"
  describe_links >"$memory/links"
}

restore_link() {
  local kind=$1 name=$2 tries
  shift 2
  case $kind in
    soft) [[ -e $root/sys/class/infiniband/$name ]] || on_node rdma link add "$name" type "${driver#rdma_}" netdev "$1" ;;
    child) [[ -e $root/sys/class/net/$name ]] || on_node ip link add link "$1" name "$name" type ipoib pkey "$2" ;;
    wait)
      for ((tries = 0; tries < 120; ++tries)); do
        [[ ! -e $root/sys/class/net/$name ]] || return 0
        sleep 0.25
      done
      return 1
      ;;
    mode) [[ $(<"$root/sys/class/net/$name/mode") == "$1" ]] || echo "$1" >"$root/sys/class/net/$name/mode" ;;
    link) on_node ip link set dev "$name" "$@" ;;
    address) on_node ip address replace "$1" dev "$name" ;;
    route) on_node ip route replace "$@" dev "$name" ;;
  esac
}

# Brings back all that it can, and leaves in `lost` what it could not.
restore_stack() {
  local module words
  lost=()
  for module in "$driver" $(<"$memory/modules"); do
    # The two flavors have different inner modules. ibmedic verifies those that jobs need.
    [[ -d $root/sys/module/$module ]] || ! is_on_disk "$module" || on_node modprobe -- "$module" ||
      echo "$module cannot be loaded"
  done
  [[ $driver != mlx[45]_core || -d $root/sys/module/${driver%core}ib ]] || on_node modprobe -- "${driver%core}ib" || true
  [[ -d $root/sys/module/$driver ]] || fail "$driver was unloaded, and cannot be loaded again; see dmesg"
  while read -ra words <&3; do
    restore_link "${words[@]}" || lost+=("${words[0]} of ${words[1]}")
  done 3<"$memory/links"
  ((${#lost[@]} > 0)) || rm -r "$memory"
}

# Nothing is forced. False, with all put back, if the old driver would not go.
reload_stack() {
  local module unloaded=true
  remember_stack
  for module in $(stack_modules); do
    # openibd unloads the rest itself, and knows nothing of the GPU's modules.
    ! has_program $openibd || [[ $module == nv*peer* ]] || continue
    [[ ! -d $root/sys/module/$module ]] || on_node rmmod "$module" || { unloaded=false && break; }
  done
  if $unloaded && has_program $openibd; then on_node $openibd restart || unloaded=false; fi
  restore_stack
  ((${#lost[@]} == 0)) || fail "after the reload, these could not be restored: ${lost[*]}"
  $unloaded
}

# The end of every hook that has put a new driver on disk.
activate_driver() {
  local obstacle
  need_driver_on_disk
  $reloads || needs_reboot "--no-reload was given"
  obstacle=$(unload_obstacle)
  [[ -z $obstacle ]] || needs_reboot "$obstacle"
  reload_stack || needs_reboot "the old driver cannot be unloaded"
}
