#!/usr/bin/env bash
# Rehearses, without a GPU, what a bundle does on a bare node: it rebuilds the plugin from edited
# sources, and runs the whole check on the emulated device. It takes some minutes.
#
# usage: gpu-rehearsal.sh [rebuild | check]
#   NODE_CXX in the environment names the node's compiler, if that is another
set -euo pipefail
# shellcheck source=scripts/lib/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/setup.sh"

if (($# > 1)) || [[ ! ${1:-check} =~ ^(rebuild|check)$ ]]; then
  echo "usage: gpu-rehearsal.sh [rebuild | check]" >&2
  exit 2
fi

fail() {
  echo "error: $1" >&2
  exit 4
}

if [[ -z ${ECHELON_BUILD_DIR:-} ]]; then install_packages bundle; fi
build_gpu_checks
if [[ -z ${ECHELON_BUILD_DIR:-} ]]; then build emulated_gpu; fi
build_dir=$(realpath "$build_dir")
node=$(mktemp -d)
trap 'rm -rf "$node"' EXIT
cd "$node"
ECHELON_BUILD_DIR=$build_dir "$root/scripts/bundle.sh" made
mv made "the bundle"
bundle="$node/the bundle"

# The doubles of NCCL and cuSPARSE lie as pip's wheels would, in an environment that is not activated.
/usr/bin/python3 -m venv --without-pip python
wheels=$(echo "$node"/python/lib/python3*/site-packages)/nvidia
mkdir -p emulated "$wheels"/{nccl,cu13}/lib
doubles=$build_dir/tests/emulated_gpu/lib
cp "$doubles"/lib{echelon_cuda_emulated,emulated_runtime}.so emulated
cp "$doubles/libnccl.so.2" "$wheels/nccl/lib"
cp "$doubles/libcusparse.so.12" "$wheels/cu13/lib"
patchelf --set-rpath "$node/emulated:$bundle/lib" emulated/*.so "$wheels"/*/lib/*

toolkit=$(dirname "$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v nvcc)")
covers=(--cover "$root" --cover "$build_dir" --cover /usr/bin/ccache)
for library in {"$toolkit"/../lib{,64},/usr/lib/*-linux-gnu}/lib{nccl,cusparse}.so.*; do
  covers+=(--cover "$library")
done

# on_node [--no-loopback] COMMAND...
on_node() {
  env -i HOME="$node" TMPDIR="$node" PATH="$node/python/bin:$toolkit:/usr/bin:/bin" \
    OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none \
    "$root/scripts/lib/gpu/bare-node.sh" "${covers[@]}" "$@"
}

rehearse_rebuild() {
  local kernels=("$bundle"/plugin/solvers/cuda/*.cu) TIMEFORMAT='%U %S'
  printf '%s\n' '#include <cstdio>' '[[maybe_unused]] static int edit = std::puts(GREETING);' \
    >>"${kernels[0]}"
  cat >stopwatch <<'END'
#!/usr/bin/env bash
for word in "$@"; do if [[ $word == */solvers/cuda/*.c* && -f $word ]]; then file=${word##*/}; fi; done
if [[ -z ${file:-} ]]; then exec "$@"; fi
TIMEFORMAT="%U %S $file"
{ time "$@" 2>&3; } 3>&2 2>>"$HOME/compiled"
END
  chmod +x stopwatch
  { time on_node env {CMAKE_CXX,CMAKE_CUDA}_COMPILER_LAUNCHER="$node/stopwatch" \
    CMAKE_BUILD_PARALLEL_LEVEL="$(build_jobs)" CXX="${NODE_CXX:-c++}" \
    "$bundle/rebuild.sh" --arch 90 '-DGREETING="the edit is in"' 2>&3; } 3>&2 2>whole
  on_node "$bundle/bin/echelon" doctor >findings
  grep -q 'the edit is in' findings || fail "the bundle does not load the edited plugin"

  # No order of the files takes longer than the slowest after an even share of the others.
  echo "core-seconds:"
  awk '{ printf "%7.1f  %s\n", $1 + $2, $3 }' compiled | sort -rn |
    awk -v whole="$(awk '{ print $1 + $2 }' whole)" '{ print; sum += $1 } NR == 1 { slowest = $1 }
      END { printf "%7.1f  configuring, linking and loading\n", whole - sum
            printf "On 16 such cores that implies at most %.0f s.\n",
                   whole - sum + slowest + (sum - slowest) / 16 }'
}

# expect_check CODE [--no-loopback] [VARIABLE=VALUE]... COMMAND...
expect_check() {
  local code=$1 status=0 network=()
  shift
  if [[ $1 == --no-loopback ]]; then network=("$1") && shift; fi
  on_node "${network[@]}" env ECHELON_CUDA_PLUGIN="$node/emulated/libechelon_cuda_emulated.so" \
    ECHELON_EMULATED_DEVICES="${ECHELON_EMULATED_DEVICES:-1}" "$@" --brief --folder out >printed ||
    status=$?
  if ((status == code)); then return; fi
  cat out/gpu-check.txt
  fail "the check exited $status, and not $code"
}

# expect_lines COUNT PATTERN: in the summary.
expect_lines() {
  (($(grep -Ec -- "$2" out/summary.txt) == $1)) && return
  cat out/gpu-check.txt
  fail "the summary does not have $1 line(s) with: $2"
}

rehearse_check() {
  cp emulated/libechelon_cuda_emulated.so "$bundle/variants/twin.so"
  expect_check 0 "$bundle/gpu-check.sh"
  cat out/summary.txt
  expect_lines 6 'on 1 rank.* of the emulated device'
  expect_lines 19 'variant twin +[0-9]'
  expect_lines 2 '^passed .* over NCCL on . ranks of one card'
  expect_lines 3 '^skipped ' # ncu, compute-sanitizer, and NCCL between GPUs
  rm "$bundle/variants/twin.so"

  echo "again without mpirun, loopback, NCCL and cuSPARSE"
  rm -r "$bundle"/{bin,libexec}/mpirun "$wheels"
  expect_check 0 --no-loopback "$bundle/gpu-check.sh"
  expect_lines 16 '^passed '
  expect_lines 2 '^skipped .*mpirun is missing'
  expect_lines 4 '^skipped .*was not found'
}

if [[ ${1:-rebuild} == rebuild ]]; then rehearse_rebuild; fi
if [[ ${1:-check} == check ]]; then rehearse_check; fi
echo "The rehearsal passed. Nothing in it ran on a GPU."
