#!/usr/bin/env bash
# Rebuilds this bundle's CUDA plugin for one architecture. It needs only nvcc, its host compiler,
# CMake, and ninja or make.
#
# usage: rebuild.sh [OPTION]... [-DMACRO[=VALUE]]...
#   --source FOLDER     a checkout of Echelon; by default the bundle's own plugin/
#   --variant NAME      writes variants/NAME.so, and leaves the bundle's plugin as it is
#   --arch NUMBER       such as 90 or 90a; by default that of the first GPU
#   --build-dir FOLDER  keeps the objects, so that the next call compiles only what has changed
set -euo pipefail
bundle=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

fail() {
  echo "error: $2" >&2
  exit "$1"
}

usage() {
  sed -n '2,/^set /s/^# \?//p' "${BASH_SOURCE[0]}" >&2
  exit 2
}

sources=$bundle/plugin plugin=$bundle/lib/libechelon_cuda.so arch='' build='' definitions=''
while (($# > 0)); do
  if [[ $1 == -D?* ]]; then
    definitions+="${1#-D};"
    shift
    continue
  fi
  [[ -n ${2:-} ]] || usage
  case $1 in
    --source) sources=$(realpath -m -- "$2") ;;
    --arch) arch=$2 ;;
    --build-dir) build=$(realpath -m -- "$2") ;;
    --variant)
      [[ $2 =~ ^[[:alnum:]][[:alnum:]_.-]*$ ]] || fail 2 "name a variant in letters, digits, _, . and -"
      plugin=$bundle/variants/$2.so
      ;;
    *) usage ;;
  esac
  shift 2
done
[[ -d $bundle/libexec ]] || fail 2 "this script runs in a bundle; make one with scripts/bundle.sh"
[[ -d $sources/solvers/cuda ]] || fail 2 "$sources has no solvers/cuda"
if [[ -z $arch ]]; then
  arch=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | sed -n '1s/\.//p') ||
    fail 5 "nvidia-smi shows no GPU; name the architecture, as in --arch 90"
fi
[[ $arch =~ ^[0-9]+[a-z]?$ ]] || fail 2 "\"$arch\" is no architecture; give one such as --arch 90"
nvcc=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v nvcc) ||
  fail 5 "nvcc is missing; put it on the PATH, or set CUDA_HOME"
command -v cmake >/dev/null || fail 5 "cmake is missing; put it on the PATH"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
build=${build:-$work/build}

# For a toolkit that leaves cuSPARSE and NVTX to pip. The toolkit's own headers come first.
# shellcheck source=scripts/lib/gpu/wheels.sh
source "$bundle/lib/gpu/wheels.sh"
while read -r folder; do
  for headers in "$folder"/nvidia/{cu1*,cusparse,nvtx}/include; do
    if [[ -d $headers ]]; then
      export CPLUS_INCLUDE_PATH=${CPLUS_INCLUDE_PATH:+$CPLUS_INCLUDE_PATH:}$headers
    fi
  done
done < <(wheel_folders)

generator=()
if command -v ninja >/dev/null; then generator=(-G Ninja); fi
compiler=$(command -v "${CUDAHOSTCXX:-${CXX:-c++}}") || fail 5 "no C++ compiler was found; set CXX"
cmake -S "$bundle/plugin" -B "$build" "${generator[@]}" --log-level=NOTICE -DSOURCE="$sources" \
  -DDEFINITIONS="$definitions" -DCMAKE_CUDA_ARCHITECTURES="$arch-real" \
  -DCMAKE_CUDA_COMPILER="$nvcc" -DCMAKE_CUDA_COMPILER_WORKS=ON \
  -DCMAKE_CXX_COMPILER="$compiler" -DCMAKE_CUDA_HOST_COMPILER="$compiler"
cores=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)
cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$cores}"

# A newer compiler's code needs its newer C++ library, which serves the bundle's programs too.
newest_version() { grep -aoh 'GLIBCXX_3\.4\.[0-9]*' "$@" | sort -V | tail -n 1; }
own=$bundle/lib/libstdc++.so.6
if [[ $(newest_version "$own") != $(newest_version "$own" "$build/lib/libechelon_cuda.so") ]]; then
  echo "taking this compiler's newer libstdc++ into the bundle"
  install -m 755 "$("$compiler" -print-file-name=libstdc++.so.6)" "$own"
fi

ECHELON_CUDA_PLUGIN=$build/lib/libechelon_cuda.so "$bundle/bin/echelon" doctor --env \
  --directory "$work" >"$work/findings" 2>&1 || true
if ! grep -q '^export ECHELON_CUDA_PLUGIN=' "$work/findings"; then
  cat "$work/findings" >&2
  fail 5 "the bundle's programs cannot load the new plugin; make a new bundle from these sources"
fi
mkdir -p "${plugin%/*}"
install -m 755 "$build/lib/libechelon_cuda.so" "$plugin"
echo "wrote $plugin, for sm_$arch, in $SECONDS s"
