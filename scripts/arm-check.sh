#!/usr/bin/env bash
# Builds the CPU kernels and the solvers for 64-bit Arm in build-arm/, runs them under qemu-user,
# and holds their hashes to those of this machine. It shows bits, and nothing about speed.
set -euo pipefail
# shellcheck source=scripts/lib/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/setup.sh"

folder=$root/build-arm
arm_root=$folder/root

# Arm's libraries are only unpacked, with package lists of their own, so the system stays as it is.
unpack_arm_packages() {
  local packages apt=$folder/apt
  mapfile -t packages < <(packages_in arm-libraries)
  if [[ -f $arm_root/packages && $(<"$arm_root/packages") == "${packages[*]}" ]]; then return; fi
  echo "unpacking for Arm: ${packages[*]}"
  rm -rf "$apt" "$arm_root"
  mkdir -p "$apt/lists/partial" "$arm_root"
  local options=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o APT::Sandbox::User="$(id -un)" -o Dir::State::Lists="$apt/lists"
    -o Dir::State::Status=/dev/null -o Dir::Cache="$apt")
  apt-get "${options[@]}" update || echo "note: some package lists could not be updated" >&2
  (cd "$apt" && apt-get "${options[@]}" download "${packages[@]}")
  local file
  for file in "$apt"/*.deb; do dpkg-deb --extract "$file" "$arm_root"; done
  rm -rf "$apt"
  echo "${packages[*]}" >"$arm_root/packages"
}

install_packages build test arm
unpack_arm_packages

configure -DECHELON_BUILD_TESTS=ON
build kernel_hashes
"$build_dir/tests/bin/kernel_hashes" >"$folder/native.hashes"

# The kernels ask for -O3 themselves, and so are compiled as in a release.
cmake -S "$root/tests/arm/cross" -B "$folder" -G Ninja --log-level=NOTICE \
  -DARM_ROOT="$arm_root" -DCMAKE_CXX_FLAGS_RELEASE="-O1 -DNDEBUG"
cmake --build "$folder" --parallel "$(build_jobs)"
qemu-aarch64 -L /usr/aarch64-linux-gnu "$folder/tests/bin/kernel_hashes" neon >"$folder/arm.hashes"

if ! diff "$folder/native.hashes" "$folder/arm.hashes"; then
  echo "error: Arm (>) gives other bits than $(uname -m) (<)" >&2
  exit 1
fi
echo "ok: all $(wc -l <"$folder/arm.hashes") hashes on emulated Arm equal those on $(uname -m)"
