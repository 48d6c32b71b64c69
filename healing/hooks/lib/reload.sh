# shellcheck shell=bash
# Takes the RDMA stack down and brings it back as it was.
# shellcheck source=healing/hooks/lib/modules.sh
source "${BASH_SOURCE[0]%/*}/modules.sh"
# shellcheck source=healing/hooks/lib/links.sh
source "${BASH_SOURCE[0]%/*}/links.sh"

# This folder lists the modules, links and units that are still to be brought back, in a file for
# each kind. They are on disk, so that a retry can restore what a failed reload had found.
memory=$root/run/ibmedic
openibd=/etc/init.d/openibd
nodes=$root/dev/infiniband
hidden_nodes=$nodes/.reloading
reloads=true
# rdma-core's daemons hold the stack even on an idle node. The socket is stopped first, or it would
# start ibacm again.
daemon_units=(ibacm.socket ibacm.service srp_daemon.service)

# Prints the loaded modules that have to be unloaded with the driver, each before those that it
# uses.
stack_modules() {
  local module
  for module in "$driver" ib_core mlx_compat; do with_holders "$module"; done | awk '!seen[$0]++'
}

with_holders() {
  local holder
  [[ -n $1 ]] && is_loaded "$1" || return 0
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

# Names a module that is no part of RDMA and keeps the stack loaded, if there is one. The
# precondition check runs ahead of the before-steps, which may unload it, so with before-steps the
# check ignores it. It always ignores ko2iblnd, which the storage gate looks for after those steps.
foreign_module() {
  local module
  for module in $(stack_modules); do
    ! is_check || [[ -z ${IBMEDIC_BEFORE_STEPS:-} && $module != ko2iblnd ]] || continue
    belongs_to_stack "$module" || { echo "$module depends on the stack, and is not ours to unload" && return; }
  done
}

# Names a module that something other than a module keeps loaded. openibd may end such uses by itself,
# so with it only the modules that stand for a process on the card count.
module_in_use() {
  local module holders
  for module in $(stack_modules); do
    [[ $module == ib_uverbs || $module == ib_umad ]] || ! has_program $openibd || continue
    holders=("$root/sys/module/$module"/holders/*)
    if [[ -e $root/sys/module/$module/refcnt ]] && (($(<"$root/sys/module/$module/refcnt") > ${#holders[@]})); then
      echo "$module is in use"
      return
    fi
  done
}

# The kernel unloads mlx5_ib under a process that has the card open, and only cuts that process off.
# So no process may open the card between the last look at the modules and their unloading. The nodes
# are moved, since no mode would keep root out.
hide_nodes() {
  local shown=("$nodes"/uverbs* "$nodes"/umad*)
  at_exit show_nodes
  ((${#shown[@]} > 0)) || return 0
  { [[ -d $hidden_nodes ]] || mkdir -m 700 "$hidden_nodes"; } && mv "${shown[@]}" "$hidden_nodes" ||
    echo "The device nodes cannot be hidden, so a process could open a card during the reload."
}

# A node that the kernel has made anew wins, and one whose device is gone is dropped.
show_nodes() {
  local node name
  [[ -d $hidden_nodes ]] || return 0
  for node in "$hidden_nodes"/*; do
    name=${node##*/}
    if [[ ! -e $nodes/$name && (-e $root/sys/class/infiniband_verbs/$name || -e $root/sys/class/infiniband_mad/$name) ]]; then
      mv -n "$node" "$nodes" || [[ -e $nodes/$name ]] || return
    fi
  done
  rm -r "$hidden_nodes"
}

is_active() { has_program systemctl && on_node systemctl is-active --quiet "$1" 2>/dev/null; }

active_units() {
  local unit
  for unit in "${daemon_units[@]}"; do ! is_active "$unit" || echo "$unit"; done
}

# The gates let these daemons pass, so one that systemd could not start again must be refused here.
need_daemons_under_systemd() {
  local name
  $reloads && ! { is_check && [[ -n ${IBMEDIC_BEFORE_STEPS:-} ]]; } || return 0
  for name in ibacm srp_daemon; do
    if grep -qsx "$name" /dev/null "$root"/proc/[0-9]*/comm && ! is_active "$name.service"; then
      fail "$name runs, but not as $name.service; stop it in a before-step, and start it in an after-step"
    fi
  done
}

need_reload_tools() {
  [[ -n $kernel ]] || fail "the running kernel is not known"
  [[ -n $driver ]] || fail "it is not known which module the cards need"
  need_programs modprobe modinfo rmmod ip
  need_daemons_under_systemd
}

plan_reload() {
  local units
  $reloads || { plan "ask for a reboot" && return; }
  describe_links >/dev/null || fail "the IPoIB settings cannot be read, so a reload would lose them"
  units=$(active_units | xargs -r)
  [[ -z $units ]] || plan "stop $units, and start them again afterwards"
  if has_program $openibd; then
    plan "run \`$openibd restart\`, and restore the modules and IPoIB settings"
  else
    plan "unload and load $(stack_modules | xargs -r), and restore the IPoIB settings"
  fi
}

# Prints a text that changes whenever the driver is loaded anew, since sysfs then gives its folder a
# new inode number.
driver_instance() {
  stat -c %i "$root/sys/module/$driver" 2>/dev/null || true
  cat "$root/sys/module/$driver"/{version,srcversion} 2>/dev/null || true
}

# Prints such a text for all that a reload restores, since an installer may unload some of that by
# itself.
stack_instance() {
  local name
  driver_instance
  stack_modules
  active_units
  for name in $(ipoib_interfaces); do cat "$net/$name/ifindex"; done
}

# record FILE COMMAND saves the command's output. What an earlier run has yet to restore is kept
# after it, and so overrides it in the restore.
record() {
  local file=$memory/$1
  "$2" >"$file.new" && touch "$file" && cat "$file" >>"$file.new" && mv "$file.new" "$file"
}

modules_in_load_order() { stack_modules | tac; }

remember_stack() {
  local is_first=true
  # If the stack has stayed up since the last record was made, that record is out of date and has
  # nothing to restore.
  if [[ -e $memory/instance && $(<"$memory/instance") == "$(stack_instance)" ]]; then
    rm -f "$memory"/{modules,links,units}
  fi
  [[ ! -e $memory/links ]] || is_first=false
  if ! { mkdir -p "$memory" && rm -f "$memory/instance" && record modules modules_in_load_order &&
    record units active_units && record links describe_links; }; then
    ! $is_first || rm -f "$memory"/{modules,units} || true
    fail "the IPoIB settings cannot be saved in /run/ibmedic, so nothing was unloaded"
  fi
  ! $is_first || stack_instance >"$memory/instance"
}

restore_modules() {
  local module left=()
  for module in "$driver" $(<"$memory/modules"); do
    # A module that is no longer on disk is skipped, since the vendor's stack and the kernel's own
    # have different inner modules. ibmedic verifies those that jobs need.
    is_loaded "$module" || ! is_on_disk "$module" || on_node modprobe -- "$module" || left+=("$module")
  done
  [[ $driver != mlx[45]_core ]] || is_loaded "${driver%core}ib" || on_node modprobe -- "${driver%core}ib" || true
  is_loaded "$driver" || fail "$driver was unloaded, and cannot be loaded again, so the node has no driver; see dmesg"
  write_lines "$memory/modules" "${left[@]}"
}

restore_units() {
  local unit left=()
  for unit in "${daemon_units[@]}"; do
    grep -qxF "$unit" "$memory/units" || continue
    # An install may have taken the unit away with the old stack.
    ! on_node systemctl cat "$unit" >/dev/null 2>&1 || on_node systemctl start "$unit" || left+=("$unit")
  done
  write_lines "$memory/units" "${left[@]}"
  lost+=("${left[@]}")
}

# Brings back all that it can, and leaves in `lost` what it could not.
restore_stack() {
  lost=()
  restore_modules
  show_nodes
  restore_links "$memory/links"
  restore_units
  [[ -s $memory/modules || -s $memory/links || -s $memory/units ]] || rm -r "$memory"
}

# Stops the daemons and unloads the modules, never by force. If something prevents that, `obstacle`
# says what, and `is_held` whether it is a user of the stack.
unload_stack() {
  local unit module
  for unit in $(active_units); do
    on_node systemctl stop "$unit" || { obstacle="$unit cannot be stopped" && return; }
  done
  # The first look spares a process that is already there the loss of the nodes.
  obstacle=$(module_in_use)
  [[ -n $obstacle ]] || { hide_nodes && obstacle=$(module_in_use); }
  [[ -z $obstacle ]] || { is_held=true && return; }
  for module in $(stack_modules); do
    # openibd unloads the rest itself, and knows nothing of the GPU's modules.
    ! has_program $openibd || [[ $module == nv*peer* ]] || continue
    ! is_loaded "$module" || on_node rmmod "$module" || { obstacle="$module cannot be unloaded" is_held=true && return; }
  done
}

# Reloads the stack. If the old one cannot be unloaded, everything is put back and `obstacle` says
# why. This function must not be called as a condition, which would turn `set -e` off inside it.
# shellcheck disable=SC2034  # is_held is for reload-driver
reload_stack() {
  local old untouched openibd_code=0 outcome
  is_held=false
  obstacle=$(foreign_module)
  [[ -z $obstacle ]] || return 0
  remember_stack
  untouched=$(cat "$memory/instance" 2>/dev/null) || true
  rm -f "$memory/instance"
  old=$(driver_instance)
  unload_stack
  if [[ -z $obstacle ]] && has_program $openibd; then on_node $openibd restart || openibd_code=$?; fi
  # openibd has one exit code for refusing to stop the stack and for failing to start it. Whether
  # the old driver is still loaded tells them apart.
  if ((openibd_code != 0)) && [[ -n $old && $(driver_instance) == "$old" ]]; then
    obstacle="openibd would not stop the stack" is_held=true
  fi
  [[ -z $obstacle || $(stack_instance) != "$untouched" ]] || write_lines "$memory/links"
  restore_stack

  if [[ -n $obstacle && $(driver_instance) == "$old" ]]; then
    outcome="the driver cannot be unloaded ($obstacle)"
  elif [[ -n $obstacle ]]; then
    outcome="$driver was reloaded, but $obstacle"
  elif ((openibd_code != 0)); then
    outcome="openibd stopped the old stack, and failed to start the new one; $driver is now loaded from disk"
  else
    outcome="the driver was reloaded"
  fi
  ((${#lost[@]} == 0)) || fail "$outcome, and these could not be restored: $(printf '%s, ' "${lost[@]}" | sed 's/, $//')"
  [[ $openibd_code == 0 || -n $obstacle ]] || fail "$outcome"
  [[ -z $obstacle ]] || obstacle="$outcome, and all else is as it was"
}

# Loads the new driver, or asks for a reboot. Every hook that has put a driver on disk ends with
# this.
activate_driver() {
  obstacle=$(load_obstacle "$kernel")
  if [[ -n $obstacle ]]; then
    ! is_loaded "$driver" || obstacle+="; the old driver was left running, and will not be there after a reboot"
    fail "after the install, $obstacle"
  fi
  $reloads || needs_reboot "--no-reload was given"
  reload_stack
  [[ -z $obstacle ]] || needs_reboot "$obstacle"
}
