# shellcheck shell=bash
# Builds the vendor's modules for one kernel.
# shellcheck source=healing/hooks/lib/reload.sh
source "${BASH_SOURCE[0]%/*}/reload.sh"

# These are built against the core, and so after it.
companions=(iser isert srp mlnx-nfsrdma mlnx-nvme)

newest_version_of() {
  local source
  for source in "$root/var/lib/dkms/$1"/*/source; do
    source=${source%/source}
    [[ ${source##*/} == kernel-* ]] || echo "${source##*/}"
  done | sort -V | tail -n 1
}

# check_dkms KERNEL [MODULE]
check_dkms() {
  target=$1
  need_programs dkms modinfo
  for package in ${2:-mlnx-ofed-kernel mlnx-ofa_kernel}; do
    version=$(newest_version_of "$package")
    [[ -z $version ]] || break
  done
  [[ -n $version ]] || fail "DKMS does not have ${2:-the source of the driver}"
  [[ $version != *OFED.* ]] || meets_expectation "$(release_in "$version")" || fail "DKMS has $version, not the expected $expected"
  need_headers "$target"
  need_space /var/lib/dkms 2048
  need_space /lib/modules 256
  plan "run \`dkms install --force -m $package -v $version -k $target\`"
}

build_dkms() {
  on_node dkms install --force -m "$package" -v "$version" -k "$target" ||
    fail "DKMS cannot build $package for $target; see make.log under /var/lib/dkms/$package"
  for package in "${companions[@]}"; do
    version=$(newest_version_of "$package")
    [[ -z $version ]] || on_node dkms install --force -m "$package" -v "$version" -k "$target" ||
      fail "DKMS cannot build $package for $target"
  done
  is_on_disk "$driver" "$target" || fail "DKMS has finished, but $target has no $driver"
}
