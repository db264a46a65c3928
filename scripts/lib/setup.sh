# shellcheck shell=bash
# Shared by the scripts: finds the checkout, installs what is missing, and builds.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build_dir=$root/build

# Some commands fail without a word.
trap 'echo "error: ${BASH_SOURCE[0]##*/} stopped at line $LINENO: $BASH_COMMAND" >&2' ERR

# packages_in GROUP...: prints the packages of those groups in scripts/lib/packages.txt.
packages_in() {
  awk -v groups=" $* " '!/^#/ && NF && index(groups, " " $1 " ") { print $2 }' \
    "$root/scripts/lib/packages.txt"
}

# install_packages GROUP...: installs those groups of scripts/lib/packages.txt that are missing.
install_packages() {
  if [[ -n ${ECHELON_NO_INSTALL:-} ]]; then return; fi
  if ! command -v apt-get >/dev/null; then
    echo "note: no apt-get here, so nothing is installed; docs/building.md lists what is needed"
    return
  fi
  local package missing=()
  while read -r package; do
    # A name with a star may match several packages.
    if [[ $(dpkg-query -W -f ' ${db:Status-Status}' "$package" 2>/dev/null) != *" installed"* ]]; then
      missing+=("$package")
    fi
  done < <(packages_in "$@")
  if ((${#missing[@]} == 0)); then return; fi

  local as_root=()
  if ((EUID != 0)); then
    if ! can_sudo; then
      # Modules or a conda environment may provide them, so let CMake be the judge.
      echo "note: cannot install without root. If the build fails, ask for:" \
        "apt-get install ${missing[*]}" >&2
      return
    fi
    as_root=(sudo)
  fi
  echo "installing: ${missing[*]}"
  # One unreachable source fails the update, though the others may have all that is needed.
  "${as_root[@]}" apt-get update -qq || echo "note: some package lists could not be updated" >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
  for package in "${missing[@]}"; do
    case $package in munge | slurmctld | slurmd) turn_off_service "$package" "${as_root[@]}" ;; esac
  done
}

# The Python modules of the tests that Debian lacks. Tests that need one skip without it.
install_test_modules() {
  local folder=$build_dir/test-modules list=$root/scripts/lib/test-requirements.txt
  if [[ -n ${ECHELON_NO_INSTALL:-} ]] || cmp -s "$list" "$folder/installed.txt"; then return; fi
  rm -rf "$folder"
  if /usr/bin/python3 -m pip install --quiet --no-deps --root-user-action=ignore \
    --target "$folder" --requirement "$list"; then
    cp "$list" "$folder/installed.txt"
  else
    echo "note: the modules of scripts/lib/test-requirements.txt could not be installed" >&2
  fi
}

# turn_off_service NAME [sudo]: Debian starts a daemon as it installs it, and at every boot. The
# tests start their own.
turn_off_service() {
  local name=$1
  shift
  "$@" service "$name" stop >/dev/null 2>&1 || true
  "$@" update-rc.d "$name" disable >/dev/null 2>&1 || true
  "$@" systemctl disable "$name" >/dev/null 2>&1 || true
}

can_sudo() {
  command -v sudo >/dev/null && { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }
}

# nproc would obey the OMP_NUM_THREADS=1 that many clusters set.
core_count() { env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc; }

# One compiler for each core, as long as each can have a gigabyte.
build_jobs() {
  local cores gigabytes
  cores=$(core_count)
  gigabytes=$(awk '/MemAvailable/ { print int($2 / 1048576) + 1 }' /proc/meminfo)
  echo "${CMAKE_BUILD_PARALLEL_LEVEL:-$((cores < gigabytes ? cores : gigabytes))}"
}

# configure [CMAKE_OPTION]...
configure() {
  local generator=()
  if [[ ! -f $build_dir/CMakeCache.txt ]] && command -v ninja >/dev/null; then
    generator=(-G Ninja)
  fi
  cmake -S "$root" -B "$build_dir" "${generator[@]}" --log-level=NOTICE "$@"
}

# build [TARGET]
build() {
  cmake --build "$build_dir" --parallel "$(build_jobs)" --target "${1:-all}"
}

# Open MPI refuses root, and more ranks than cores, unless it is told otherwise.
allow_local_mpirun() {
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
}

# The programs that gpu-check.sh runs. ECHELON_BUILD_DIR names a folder that already has them.
build_gpu_checks() {
  if [[ -n ${ECHELON_BUILD_DIR:-} ]]; then
    build_dir=$ECHELON_BUILD_DIR
    return
  fi
  install_packages build test
  configure -DECHELON_BUILD_TESTS=ON -DECHELON_CUDA=ON
  local target
  for target in echelon_with_plugin gpu_backend_test gpu_benchmark; do build "$target"; done
}
