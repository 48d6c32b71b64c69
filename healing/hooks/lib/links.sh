# shellcheck shell=bash
# Records the interfaces that vanish with the driver as a list of steps, and later takes those steps
# to restore them. A step is one line: its kind, the interface, and its arguments.
# shellcheck source=healing/hooks/lib/common.sh
source "${BASH_SOURCE[0]%/*}/common.sh"

net=$root/sys/class/net
# These are in an order that the kernel accepts: the mode limits the other options, and the delays
# need miimon.
bond_options=(mode fail_over_mac miimon updelay downdelay peer_notif_delay use_carrier arp_interval
  arp_validate arp_all_targets arp_missed_max primary primary_reselect num_grat_arp resend_igmp
  all_slaves_active min_links)

# Prints the interfaces of the type InfiniBand. A bond takes the type of its members, so bonds over
# IPoIB are among them.
ipoib_interfaces() {
  local path
  for path in "$net"/*; do
    [[ ! -e $path/type || $(<"$path/type") != 32 ]] || echo "${path##*/}"
  done
}

is_bond() { [[ -d $net/$1/bonding ]]; }
is_child() { [[ $(<"$net/$1/ifindex") != "$(<"$net/$1/iflink")" ]]; }
is_switched_on() { (($(<"$net/$1/flags") & 1)); }

# A child interface that was made by netlink has no `mode` file in sysfs. On older kernels, a parent
# shows its mode only in that file.
ipoib_mode() {
  if [[ -e $net/$1/mode ]]; then
    cat "$net/$1/mode"
  else
    on_node ip -o -d link show dev "$1" | sed -nE 's/.* pkey +[^ ]+ +mode +([a-z]+).*/\1/p'
  fi
}

set_ipoib_mode() {
  if [[ $(ipoib_mode "$1") == "$2" ]]; then
    return 0
  elif [[ -e $net/$1/mode ]]; then
    echo "$2" >"$net/$1/mode"
  else
    # The kernel sets the mode and yet answers EBUSY if another task wants the network's lock.
    on_node ip link set dev "$1" type ipoib mode "$2" || [[ $(ipoib_mode "$1") == "$2" ]]
  fi
}

# Callers test what the describe_ functions return, which turns `set -e` off inside them. So they
# pass each failure on by hand.
describe_child() {
  local parent broadcast pkey maker=netlink
  parent=$(grep -lx "$(<"$net/$1/iflink")" "$net"/*/ifindex) && broadcast=$(<"$net/$1/broadcast") || return
  parent=${parent%/ifindex}
  parent=${parent##*/}
  pkey=${broadcast:24:2}${broadcast:27:2}
  [[ ! -e $net/$1/parent || $1 != "$parent.$pkey" ]] || maker=sysfs
  echo "child $1 $parent 0x$pkey $maker"
}

describe_port() {
  local mode
  mode=$(ipoib_mode "$1") || return
  echo "wait $1"
  [[ -z $mode ]] || echo "mode $1 $mode"
}

describe_bond() {
  local option value targets
  echo "bond $1"
  for option in "${bond_options[@]}"; do
    [[ -e $net/$1/bonding/$option ]] || continue
    read -r value _ <"$net/$1/bonding/$option" || continue
    [[ -z $value ]] || echo "option $1 $option $value"
  done
  targets=$(cat "$net/$1/bonding/arp_ip_target" 2>/dev/null) || true
  for value in $targets; do echo "arp-target $1 $value"; done
}

describe_master() {
  local master
  master=$(readlink "$net/$1/master") || return 0
  echo "master $1 ${master##*/}"
}

describe_state() {
  echo "link $1 mtu $(<"$net/$1/mtu")"
  ! is_switched_on "$1" || echo "link $1 up"
}

# Addresses from DHCP or a router are left out, since those will give them again.
describe_addresses() {
  on_node ip -o address show dev "$1" scope global | awk '!/ dynamic / {
    step = "address " $2 " " $4
    for (i = 5; i <= NF; ++i) {
      last = sub(/\\$/, "", $i)
      if ($i ~ /^(peer|brd|metric)$/) step = step " " $i " " $(i + 1)
      else if ($i ~ /^(noprefixroute|nodad)$/) step = step " " $i
      else if (index($i, $2 ":") == 1) step = step " label " $i
      if (last) break
    }
    print step
  }'
}

# Prints the static routes of the named interfaces from every table, since nodes with several rails
# keep a table for each. All routes are listed, because a filter by device would hide those with
# several next hops. Routes through a gateway come last, after the route that reaches that gateway.
describe_routes() {
  local family
  for family in -4 -6; do
    on_node ip -o "$family" route show table all | awk -v family="$family" -v names=" $* " '
      / proto (kernel|dhcp|ra|bird|zebra|bgp|ospf)( |$)/ || / table local( |$)/ { next }
      {
        gsub(/ (linkdown|dead)|\\/, "")
        for (i = 1; i < NF; ++i) if ($i == "dev" && index(names, " " $(i + 1) " ")) break
        if (i == NF) next
        step = "route " $(i + 1) " " family " " $0 "\n"
        if (/ via /) later = later step; else printf "%s", step
      }
      END { printf "%s", later }' || return
  done
}

describe_links() {
  local path name parents=() children=() bonds=()
  for path in "$root"/sys/class/infiniband/*/parent; do
    name=${path%/parent}
    echo "soft ${name##*/} $(<"$path")"
  done
  for name in $(ipoib_interfaces); do
    if is_bond "$name"; then bonds+=("$name"); elif is_child "$name"; then children+=("$name"); else parents+=("$name"); fi
  done
  for name in "${parents[@]}"; do describe_port "$name" || return; done
  for name in "${children[@]}"; do describe_child "$name" && describe_port "$name" || return; done
  for name in "${bonds[@]}"; do describe_bond "$name" || return; done
  local all=("${parents[@]}" "${children[@]}" "${bonds[@]}") part
  for part in master state addresses; do
    for name in "${all[@]}"; do "describe_$part" "$name" || return; done
  done
  ((${#all[@]} == 0)) || describe_routes "${all[@]}"
}

# udev may still have to give the interface its name. All interfaces share one deadline.
wait_for_interface() {
  until [[ -e $net/$1 ]]; do
    ((SECONDS < interface_deadline)) || return 1
    sleep 0.25
  done
}

# A child is made again in the way that it was first made. Only one from create_child has all its
# files in sysfs, and can be removed by delete_child.
add_child() {
  local name=$1 parent=$2 pkey=$3 maker=${4:-netlink}
  if [[ $maker == sysfs ]]; then
    echo "$pkey" >"$net/$parent/create_child"
  else
    on_node ip link add link "$parent" name "$name" type ipoib pkey "$pkey"
  fi
}

# A bond takes only a member that is down.
join_master() {
  [[ $(readlink "$net/$1/master") != */"$2" ]] || return 0
  on_node ip link set dev "$1" down && on_node ip link set dev "$1" master "$2"
}

# A step that is in place already changes nothing.
take_step() {
  local kind=$1 name=$2
  shift 2
  case $kind in
    soft) [[ -e $root/sys/class/infiniband/$name ]] || on_node rdma link add "$name" type "${driver#rdma_}" netdev "$1" ;;
    wait) wait_for_interface "$name" ;;
    child) [[ -e $net/$name ]] || add_child "$name" "$@" ;;
    mode) set_ipoib_mode "$name" "$1" ;;
    bond) [[ -e $net/$name ]] || on_node ip link add name "$name" type bond ;;
    option) [[ "$(<"$net/$name/bonding/$1") " == "$2 "* ]] || echo "$2" >"$net/$name/bonding/$1" ;;
    arp-target) grep -qwF "$1" "$net/$name/bonding/arp_ip_target" || echo "+$1" >"$net/$name/bonding/arp_ip_target" ;;
    master) join_master "$name" "$1" ;;
    link) on_node ip link set dev "$name" "$@" ;;
    address) on_node ip address replace "$@" dev "$name" ;;
    route) on_node ip "$1" route replace "${@:2}" ;;
  esac
}

# Takes every step of that file that it can. The others stay in the file, and are named in `lost`.
restore_links() {
  local words left=() missing=' ' interface_deadline=$((SECONDS + 60))
  while read -ra words <&3; do
    if [[ $missing == *" ${words[1]} "* ]]; then
      left+=("${words[*]}")
    elif ! (take_step "${words[@]}"); then
      left+=("${words[*]}")
      case ${words[0]} in
        soft | wait | child | bond) missing+="${words[1]} " && lost+=("${words[1]}") ;;
        link) lost+=("the ${words[2]/up/state} of ${words[1]}") ;;
        option) lost+=("the ${words[2]} of ${words[1]}") ;;
        *) lost+=("the ${words[0]} of ${words[1]}") ;;
      esac
    fi
  done 3<"$1"
  write_lines "$1" "${left[@]}"
}

write_lines() {
  local file=$1
  shift
  if (($# > 0)); then printf '%s\n' "$@"; fi >"$file"
}
