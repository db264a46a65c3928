#!/usr/bin/env bash
# Makes a folder that runs Echelon and its GPU checks on one node that has an NVIDIA driver and
# toolkit, but no MPI, HDF5 or network, and that can rebuild the plugin there. It can be moved
# anywhere.
#
# usage: bundle.sh [FOLDER]
#   FOLDER  must not exist; build/echelon-bundle by default
set -euo pipefail
# shellcheck source=scripts/lib/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/setup.sh"

fail() {
  echo "error: $2" >&2
  exit "$1"
}

if (($# > 1)) || [[ ${1:-} == -* ]]; then fail 2 "usage: bundle.sh [FOLDER]"; fi
destination=${1:-$build_dir/echelon-bundle}
if [[ -e $destination ]]; then fail 2 "$destination exists; remove it, or name another folder"; fi
if [[ -z ${ECHELON_BUILD_DIR:-} ]]; then install_packages bundle; fi
build_gpu_checks
command -v patchelf >/dev/null || fail 5 "patchelf is missing; install it"
launcher=$(command -v orterun) || fail 5 "a bundle is made from Open MPI 4, which is not on the PATH"

mkdir -p "$(dirname "$destination")"
bundle=$(mktemp -d "$(realpath -- "$destination").XXXXXX")
trap 'rm -rf "$bundle"' EXIT
mkdir -p "$bundle"/{bin,etc,libexec,lib/gpu,lib/openmpi,lib/pmix,plugin/carried,share/licences,variants}
originals=()

# take FILE PLACE: copies a program or library, and makes it look for libraries in the bundle.
take() {
  local copy=$bundle/$2
  originals+=("$1")
  install -m 755 "$1" "$copy"
  strip --strip-unneeded "$copy"
  patchelf --set-rpath "\$ORIGIN/$(realpath --relative-to="$(dirname "$copy")" "$bundle/lib")" "$copy"
}

take_program() {
  take "$1" "libexec/$2"
  install -m 755 "$root/scripts/lib/bundle-launcher.sh" "$bundle/bin/$2"
}

open_mpi_path() { ompi_info --parsable --path "$1" | cut -d: -f3-; }

take_program "$build_dir/bin/echelon" echelon
take_program "$build_dir/bin/gpu_benchmark" gpu_benchmark
take_program "$build_dir/tests/bin/gpu_backend_test" gpu_backend_test
take_program "$launcher" mpirun
take "$build_dir/lib/libechelon_cuda.so" lib/libechelon_cuda.so

# Open MPI's modules, less those for networks, schedulers, one-sided calls and OpenSHMEM.
for module in "$(open_mpi_path pkglibdir)"/mca_*.so; do
  case ${module##*/} in
    *_ucx.so | *_ofi.so | *_uct.so | *_openib.so | *_usnic.so | *_hcoll.so | *_slurm.so) ;;
    *_monitoring.so | *_romio*.so | *_treematch.so | *_rsh.so | *_avx.so | mca_mtl_* | mca_pml_cm.so) ;;
    mca_osc_* | mca_vprotocol_* | mca_pml_v.so | mca_coll_han.so | mca_coll_adapt.so) ;;
    mca_atomic_* | mca_memheap_* | mca_scoll_* | mca_sshmem_*) ;;
    *) take "$module" "lib/openmpi/${module##*/}" ;;
  esac
done
cp -rL "$(open_mpi_path pkgdatadir)" "$bundle/share/openmpi"
printf '%s\n' 'pml = ob1' 'btl = self,vader' 'plm = isolated' 'ess_singleton_isolated = 1' \
  'btl_vader_single_copy_mechanism = none' >"$bundle/etc/openmpi-mca-params.conf"

# stand_in NAME LIBRARY [FUNCTION]...: a library with the name and the versions of another, and with
# nothing in it but these empty functions.
stand_in() {
  local function
  for function in "${@:3}"; do echo "void $function(void) {}"; done |
    cc -shared -x c - -o "$bundle/lib/$1" -Wl,-soname,"$1" -Wl,--version-script,<(
      readelf -V "$2" | awk '/Flags: none +Index/ { print $NF " {};" }'
    )
}

# HDF5 links curl and OpenSSL, a third of the whole, for an S3 driver that Echelon never starts. If it
# binds symbols lazily, empty libraries with the right names and versions do as well.
# awk reads to the end, since ldd fails if its pipe closes early.
hdf5=$(ldd "$build_dir/bin/echelon" | awk '/libhdf5/ && !seen++ { print $3 }')
if ! grep -q 'NOW' < <(readelf -d "$hdf5"); then
  while read -r name library; do
    stand_in "$name" "$library"
  done < <(ldd "$hdf5" | awk '/libcurl|libcrypto\./ { print $1, $3 }')
fi

# libarchive links libxml2, and with it 30 MiB of ICU, for a format that Echelon never asks for.
archive=$(ldd "$build_dir/bin/echelon" | awk '/libarchive/ && !seen++ { print $3 }')
mapfile -t functions < <(nm -Du "$archive" | awk -F '[ @]+' '$3 ~ /^xml/ || $4 ~ /^LIBXML/ { print $3 }')
while read -r name library; do
  stand_in "$name" "$library" "${functions[@]}"
done < <(ldd "$archive" | awk '/libxml2/ { print $1, $3 }')

# The C library stays the node's own, which its NVIDIA driver was installed against.
libraries=$(LD_LIBRARY_PATH=$bundle/lib:${LD_LIBRARY_PATH:-/usr/lib} ldd "${originals[@]}" |
  sed -n 's/.* => \(.*\) (0x.*/\1/p' | grep -vF "$bundle/" | sort -u)
while read -r library; do
  case ${library##*/} in
    libc.so.* | libm.so.* | libdl.so.* | librt.so.* | libpthread.so.* | libresolv.so.* | libutil.so.*) ;;
    *) take "$library" "lib/${library##*/}" ;;
  esac
done <<<"$libraries"
for module in "$(dirname "$(readlink -f "$(grep -m1 /libpmix.so <<<"$libraries")")")"/pmix/*.so; do
  if [[ -f $module && $module != *_slurm.so ]]; then take "$module" "lib/pmix/${module##*/}"; fi
done

if command -v dpkg-query >/dev/null; then
  # A package may list its files under /lib or under /usr/lib.
  readlink -f "${originals[@]}" | sed 'p; s|^/usr||' | { xargs -d '\n' dpkg-query -S 2>/dev/null || true; } |
    cut -d: -f1 | sort -u | while read -r package; do
    if [[ -f /usr/share/doc/$package/copyright ]]; then
      gzip -c "/usr/share/doc/$package/copyright" >"$bundle/share/licences/$package.gz"
    fi
  done
fi
cp -r "$root/LICENSE" "$root/inputs" "$root"/docs/{gpus,gpu-check}.md "$root/scripts/gpu-check.sh" \
  "$root/scripts/lib/gpu/rebuild.sh" "$bundle"
cp "$root"/scripts/lib/gpu/{checks.sh,solve_table.py,verdicts.sh,wheels.sh} "$bundle/lib/gpu"

# The plugin's sources with the build's own rules for them, and what they include and link.
(
  cd "$root"
  cp -r --parents cmake solvers/cuda "$bundle/plugin"
  find base comm solvers -name '*.hpp' -exec cp --parents -t "$bundle/plugin" {} +
)
cp "$root/scripts/lib/gpu/plugin-project.cmake" "$bundle/plugin/CMakeLists.txt"
xargs -d '\n' -a "$build_dir/benchmarks/gpu/carried_files" cp -rL -t "$bundle/plugin/carried" \
  "$build_dir/benchmarks/gpu/carried_flags.cmake"

chmod 755 "$bundle"
mv -T "$bundle" "$destination"
echo "made $destination ($(du -sm "$destination" | cut -f1) MiB); on the GPU node, run its gpu-check.sh"
