# shellcheck shell=bash
# Builds the vendor's modules afresh for one kernel: all of them, or none.
# shellcheck source=healing/hooks/lib/reload.sh
source "${BASH_SOURCE[0]%/*}/reload.sh"

dkms_tree=/var/lib/dkms
vendor_packages=(mlnx-ofed-kernel mlnx-ofa_kernel)
# These packages are built against the vendor's core modules, and so after them.
companions=(iser isert srp mlnx-nfsrdma mlnx-nvme)
# DKMS's exit code for a package that says it is not for this kernel.
not_for_this_kernel=77

# Prints the versions of a package whose source DKMS has, newest first. A removed package can leave
# a link to a source that is gone.
versions_of() {
  local path
  for path in "$root$dkms_tree/$1"/*/; do
    path=${path%/}
    [[ -L $path ]] || ! on_node_path test -e "${path#"$root"}/source" || echo "${path##*/}"
  done | sort -rV
}

# The version that is installed for the target kernel, or else the newest.
current_version_of() {
  local link version
  for link in "$root$dkms_tree/$1/kernel-$target-"*; do
    version=$(readlink "$link")
    versions_of "$1" | grep -xF "${version%%/*}" && return
  done
  versions_of "$1" | sed -n 1p
}

# Prints the newest version of a companion package that fits `release`. A version with "OFED." in it
# names its release, and any other is taken to fit.
companion_version_of() {
  local version
  for version in $(versions_of "$1"); do
    [[ $version != *OFED.* || $(compare_versions "$(release_in "$version")" "$release") == 0 ]] || continue
    echo "$version"
    return
  done
}

# Prints the DKMS packages that build a GPU's peer memory module, which uses the RDMA core's
# symbols. They are found by their dkms.conf, since the GPU driver's package has many names.
peer_memory_packages() {
  local path name version
  for path in "$root$dkms_tree"/*/; do
    name=$(basename "$path")
    version=$(current_version_of "$name")
    if on_node_path grep -qE 'nvidia[-_]peermem|nv_peer_mem' "$dkms_tree/$name/$version/source/dkms.conf"; then
      echo "$name/$version"
    fi
  done
}

# The certificate that DKMS signs with: the configured one, Ubuntu's, or its own.
dkms_certificate() {
  local path
  for path in $(dkms_setting mok_certificate) /var/lib/shim-signed/mok/MOK.der $dkms_tree/mok.pub; do
    [[ ! -e $root$path ]] || { echo "$path" && return; }
  done
}

dkms_setting() {
  sed -nE "s/^[[:space:]]*($1)=[\"']?([^\"' ]+).*/\2/p" /dev/null \
    "$root"/etc/dkms/*.conf "$root"/etc/dkms/framework.conf.d/*.conf | tail -n 1
}

# Where modules must be signed, fails unless DKMS has an enrolled key. A site's own signing script
# cannot be judged beforehand, so its modules are checked after the build and before any unload.
need_dkms_signing() {
  local certificate key=''
  needs_signatures && [[ -z $(dkms_setting 'sign_tool|SIGN_TOOL|POST_BUILD') ]] || return 0
  certificate=$(dkms_certificate)
  [[ -n $certificate ]] ||
    fail "the kernel loads only signed modules, as under Secure Boot, and DKMS has no key, so its modules would be unsigned"
  key=$(on_node openssl x509 -inform DER -in "$certificate" -noout -text 2>/dev/null |
    sed -n '/Subject Key Identifier/ { n; s/[ :]//gp }') || true
  may_trust_key "${key,,}" ||
    fail "the key that DKMS signs with is not enrolled for Secure Boot; run \`mokutil --import $certificate\`, and reboot"
}

# Sets `package`, `version` and `release` to the newest source that meets the expectation.
choose_source() {
  local versions=()
  for package in ${1:-"${vendor_packages[@]}"}; do
    mapfile -t versions < <(versions_of "$package")
    ((${#versions[@]} == 0)) || break
  done
  ((${#versions[@]} > 0)) || fail "DKMS does not have ${1:-the source of the driver}"
  for version in "${versions[@]}"; do
    release=$(release_in "$version")
    ! meets_expectation "$release" || break
    version=''
  done
  if [[ " ${vendor_packages[*]} " == *" $package "* || ${versions[0]} == *OFED.* ]]; then
    [[ -n $version ]] || fail "DKMS has ${versions[0]}, not the expected $expected"
    need_right_release "$release"
  else
    # The version of any other package may differ from that of its module, which is checked once it
    # is built.
    version=${version:-${versions[0]}}
  fi
}

# check_dkms KERNEL [MODULE]: sets `builds` and `optional_builds`, each a list of PACKAGE/VERSION.
check_dkms() {
  local name found peer_memory
  target=$1
  need_programs dkms modinfo depmod
  choose_source "${2:-}"
  builds=("$package/$version") optional_builds=()
  for name in "${companions[@]}"; do
    found=$(companion_version_of "$name")
    [[ -z $found || $name == "$package" ]] || builds+=("$name/$found")
  done
  mapfile -t peer_memory < <(peer_memory_packages | grep -v "^$package/")
  if [[ $target == "$kernel" ]] && { is_loaded nvidia_peermem || is_loaded nv_peer_mem; }; then
    ((${#peer_memory[@]} > 0)) ||
      fail "nvidia_peermem or nv_peer_mem is loaded and must be built against the new driver, but DKMS does not have its source"
    builds+=("${peer_memory[@]}")
  else
    optional_builds=("${peer_memory[@]}")
  fi
  need_headers "$target"
  need_dkms_signing
  need_space $dkms_tree 2048
  need_space /lib/modules 256
  need_space /var/tmp 512
  for name in "${builds[@]}" "${optional_builds[@]}"; do plan "build $name afresh for $target with DKMS, and install it"; done
}

# Prints the paths in which DKMS keeps a package's build and state for the target kernel.
state_of() {
  local path folder=$root$dkms_tree/${1%/*}
  for path in "$root$dkms_tree/$1/$target" "$folder/kernel-$target-"* "$folder/original_module/$target"; do
    [[ ! -e $path && ! -L $path ]] || echo "$path"
  done
}

# The files of the target kernel that hold one of the named modules.
files_of_modules() {
  find "$root/lib/modules/$target/" -name '*.ko*' | awk -F/ -v names=" $* " '
    { name = $NF; sub(/\.ko.*/, "", name) } index(names, " " name " ")'
}

# Copies each path that comes on standard input, for undo_builds.
save_paths() {
  local path
  while read -r path; do
    cp -a "$path" "$backup/${#saved_paths[@]}" || return
    saved_paths+=("$path")
  done
}

# Saves the files that installing these built modules would replace, unless they are saved already.
save_modules_like() {
  local file name names=()
  for file; do
    name=${file##*/}
    [[ " ${saved_modules[*]} ${names[*]} " == *" ${name%%.ko*} "* ]] || names+=("${name%%.ko*}")
  done
  save_paths < <(files_of_modules "${names[@]}") && saved_modules+=("${names[@]}")
}

# Removes the new builds and puts the saved files back. The make.log of a failed build stays.
undo_builds() {
  local build index
  { for build in "${saved_builds[@]}"; do state_of "$build"; done && files_of_modules "${saved_modules[@]}"; } |
    xargs -rd '\n' rm -rf || return
  for index in "${!saved_paths[@]}"; do
    rm -rf "${saved_paths[index]}" && mkdir -p "${saved_paths[index]%/*}" &&
      cp -a "$backup/$index" "${saved_paths[index]}" || return
  done
  on_node depmod -a "$target" && rm -rf "$backup"
}

# Saves the present state, and then builds and installs each PACKAGE/VERSION. If something fails,
# `trouble` says what.
build_each() {
  local build code
  trouble="the modules that are there cannot be saved in /var/tmp"
  for build; do
    save_paths < <(state_of "$build") && saved_builds+=("$build") &&
      save_modules_like "$root$dkms_tree/${build%/*}/kernel-$target-"*/module/* || return 0
  done
  # The vendor's build leaves its headers here, for other modules to be built against.
  save_paths < <(find "$root/usr/src/ofa_kernel" -maxdepth 2 -name "$target" 2>/dev/null) || return 0
  for build; do
    # `dkms install --force` would take the old build, however broken, and `dkms remove` would
    # take the working modules off the disk before a new build is known to succeed.
    rm -rf "${root:-/}$dkms_tree/$build/$target"
    code=0
    on_node dkms build -m "${build%/*}" -v "${build#*/}" -k "$target" || code=$?
    [[ $code != "$not_for_this_kernel" || $build == "$package/$version" ]] || continue
    trouble="DKMS cannot build ${build%/*} for $target; see make.log under $dkms_tree/$build/build"
    ((code == 0)) || return 0
    trouble="DKMS cannot install ${build%/*} for $target"
    save_modules_like "$root$dkms_tree/$build/$target"/*/module/* &&
      on_node dkms install --force -m "${build%/*}" -v "${build#*/}" -k "$target" || return 0
  done
  trouble=$(load_obstacle "$target")
  [[ -n $trouble ]] || meets_expectation "$(on_node modinfo -k "$target" -F version "$driver")" ||
    trouble="the $driver on disk is not the expected $expected"
  trouble=${trouble:+once DKMS had finished, $trouble}
}

# Builds and installs each PACKAGE/VERSION, or leaves the disk as it was and says why in `trouble`.
build_all_or_none() {
  saved_paths=() saved_modules=() saved_builds=()
  mkdir -p "$root/var/tmp"
  backup=$(mktemp -d "$root/var/tmp/ibmedic.XXXXXX")
  # The remedy's timeout ends a build with SIGTERM.
  trap undo_builds EXIT
  build_each "$@"
  trap - EXIT
  if [[ -z $trouble ]]; then
    rm -rf "$backup"
  elif ! undo_builds; then
    fail "$trouble. The old modules cannot be put back on disk, and are in ${backup#"$root"}; nothing was unloaded"
  fi
}

build_dkms() {
  local build
  build_all_or_none "${builds[@]}"
  [[ -z $trouble ]] || fail "$trouble. Nothing was unloaded, and the modules on disk are as they were"
  for build in "${optional_builds[@]}"; do
    build_all_or_none "$build"
    [[ -z $trouble ]] || echo "It is not in use, and was left as it was: $trouble"
  done
}

has_good_build() {
  local built=("$root$dkms_tree/$1/kernel-$kernel-"*/module/*) file
  ((${#built[@]} > 0)) && [[ -z $(load_obstacle "$kernel") ]] || return 1
  for file in "${built[@]##*/}"; do
    [[ $(on_node modinfo -k "$kernel" -F intree "${file%%.ko*}" 2>/dev/null || echo Y) != Y ]] || return 1
  done
}

# Builds the modules after packages were installed. `dkms autoinstall` fails if any module of the
# node does, and skips one that it believes to be installed. So its exit code is ignored, and the
# vendor's modules are judged by what is on disk.
autoinstall_dkms() {
  local name
  on_node dkms autoinstall -k "$kernel" || echo "DKMS could not build every module. Only the driver's matter here."
  for name in "${vendor_packages[@]}"; do
    if [[ -z $(versions_of "$name") ]] || has_good_build "$name"; then continue; fi
    check_dkms "$kernel" "$name"
    build_dkms
  done
}
