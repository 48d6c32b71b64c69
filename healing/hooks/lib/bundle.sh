# shellcheck shell=bash
# Tells beforehand what would stop the mlnxofedinstall of a bundle. The bundle's small files are in
# the folder `peek`, and the paths of all its files in `contents`.
# shellcheck source=healing/hooks/lib/common.sh
source "${BASH_SOURCE[0]%/*}/common.sh"

peek='' contents=''

# The first of the named files that the bundle has.
bundle_file() {
  local name
  for name; do [[ ! -f $peek/$name ]] || { cat "$peek/$name" && return; }; done
  return 1
}

has_debs() { grep -qE '^DEBS(/|$)' <<<"$contents"; }

need_right_architecture() {
  local wanted
  wanted=$(bundle_file .arch arch) || return 0
  [[ $wanted == "$(uname -m)" ]] ||
    fail "the bundle is for the architecture ${wanted//[^a-z0-9_]/}, and this node is $(uname -m)"
}

os_release() { on_node_path cat /etc/os-release | sed -nE "s/^$1=[\"']?([A-Za-z0-9. _-]*).*/\1/p" || true; }

# Prints the node's distribution as bundles name it, such as ubuntu22.04. Debian's point release is
# not in os-release, and comes from debian_version.
node_distribution() {
  local name version point
  name=$(os_release ID) version=$(os_release VERSION_ID)
  [[ " $(os_release ID_LIKE) " != *" rhel "* || $name == ol ]] || name=rhel
  point=$(on_node_path cat /etc/debian_version) || true
  [[ $name != debian || ! $point =~ ^[0-9.]+$ ]] || version=$point
  echo "$name$version"
}

# The installer wants even the point release to agree. The vendor's names for other distributions
# than these cannot be told from os-release, and are left to the installer.
need_right_distribution() {
  local wanted present known='^(ubuntu|debian|rhel|sles)[0-9]' previous='' flag
  wanted=$(bundle_file distro) || return 0
  present=$(node_distribution)
  for flag; do
    [[ $flag != --skip-distro-check ]] || return 0
    [[ $previous != --distro ]] || present=${flag,,}
    previous=$flag
  done
  [[ $wanted != skip-distro-check && -n $present && ($wanted =~ $known || $present =~ $known) ]] || return 0
  [[ ${wanted%%[0-9]*} == "${present%%[0-9]*}" && $(compare_versions "${wanted/sp/.}" "${present/sp/.}") == 0 ]] ||
    fail "the bundle is for ${wanted//[^a-z0-9._-]/}, and this node runs $present; \`-- --skip-distro-check\` can allow that"
}

# Minimal systems have Perl without most of its library.
need_perl_modules() {
  local script complaint pattern="^Can't locate ([A-Za-z0-9_/]+)\.pm "
  [[ $(head -n 1 "$peek/mlnxofedinstall") == *perl* ]] || return 0
  need_programs perl
  for script in mlnxofedinstall common.pl; do
    complaint=$(bundle_file $script | on_node perl -c 2>&1) || true
    [[ ! $complaint =~ $pattern ]] || grep -qF "${BASH_REMATCH[1]}.pm" <<<"$contents" ||
      fail "mlnxofedinstall needs the Perl module ${BASH_REMATCH[1]//\//::}, which is not installed"
  done
}

# Strips the version and the architecture that a package manager may add to a name.
plain_package_names() { sed -E 's/-[^-]+-[^-]+\.(x86_64|aarch64|ppc64le|i686|noarch)$//; s/:[a-z0-9]+$//'; }

shipped_packages() {
  sed -nE 's|.*/([^/_]+)_[^/]*\.deb$|\1|p; s|^RPMS.*/([^/]+)\.rpm$|\1|p' <<<"$contents" | plain_package_names
}

# The old stack's uninstaller and then the installer each have a list of names, and remove every
# package whose name contains one of them.
listed_debs() {
  local uninstaller
  {
    ! uninstaller=$(path_of ofed_uninstall.sh) || on_node_path cat "$uninstaller"
    bundle_file mlnxofedinstall
  } | sed -nE 's/^my @remove_debs *= *qw\(([^)]*)\).*/\1/p' | tr -s ' \t' '\n' | sed '/^$/d'
}

removed_debs() {
  local names matching
  names=$(listed_debs)
  [[ -n $names ]] || return 0
  # shellcheck disable=SC2016  # dpkg's own variables
  matching=$(on_node dpkg-query -W -f '${db:Status-Status} ${binary:Package}\n' | sed -n 's/^installed //p') || return
  mapfile -t matching < <(grep -F "$names" <<<"$matching" | grep -vE '^xen|ovsvf-config|opensmtpd')
  ((${#matching[@]} > 0)) || return 0
  on_node apt-get remove --simulate "${matching[@]}" | awk '$1 == "Remv" { print $2 }'
}

# Prints the rpms that would be removed. Like the vendor's uninstaller, it follows only the
# dependencies that name a package.
removed_rpms() {
  local found more names
  found=$(shipped_packages && old_packages)
  [[ -n $found ]] && has_program rpm || return 0
  more=$(on_node rpm -qa --qf '%{NAME}\n') || return
  more=$(grep -xF "$found" <<<"$more" | sort -u) || return 0
  found=''
  while [[ $more != "$found" ]]; do
    found=$more
    mapfile -t names < <(grep -vx rdma <<<"$found")
    # For a package that nothing requires, rpm prints a sentence and fails.
    more=$(on_node rpm -q --qf '%{NAME}\n' --whatrequires "${names[@]}" | grep -v ' ') || true
    more=$(printf '%s\n' "$found" "$more" | grep . | sort -u)
  done
  echo "$found"
}

# ofed_info ends with the installed packages, below a line of dashes: as dpkg lists them, or by name.
old_packages() {
  { on_node ofed_info 2>/dev/null || true; } | awk 'listed && NF { print ($1 == "ii" ? $2 : $1) } /^---/ { listed = 1 }' |
    plain_package_names
}

# The packages that would go with the old stack, and are no part of it or of the new one.
dependents() {
  local removed
  if has_debs; then removed=$(removed_debs) || return; else removed=$(removed_rpms) || return; fi
  plain_package_names <<<"$removed" | sort -u | grep -vxF -f <(shipped_packages && old_packages && listed_debs) |
    grep -vE '^$|mlnx-ofed-|doca-' || true
}
