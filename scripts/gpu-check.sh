#!/usr/bin/env bash
# Checks and times the CUDA back end on this machine's GPUs. See gpu-check.md.
#
# usage: gpu-check.sh [OPTION]... [FILE]
#   FILE              where to write; gpu-check.txt by default
#   --folder FOLDER   writes there instead, with a summary, the reports and a profile beside it
#   --timings         the same as --only kernels,solves
#   --only PART,...   of bits, tests, kernels, solves, ranks, nccl, profile, sanitizer, rank-tests
#   --variant PLUGIN  also times this build of the plugin, as it does those in a bundle's variants/
#   --seconds NUMBER  for all the checks; 450 by default. In a checkout it builds first.
#   --brief           a few tests and tiny problems, to try this script itself; its times mean nothing
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

usage() {
  sed -n '2,/^set /s/^# \?//p' "${BASH_SOURCE[0]}" >&2
  exit 2
}

# The most valuable first.
all_parts=(bits tests kernels solves ranks nccl profile sanitizer rank-tests)
parts=("${all_parts[@]}") variants=() seconds=450 brief=false file='' folder=''
while (($# > 0)); do
  case $1 in
    --brief) brief=true ;;
    --timings) parts=(kernels solves) ;;
    --folder | --only | --variant | --seconds)
      [[ -n ${2:-} ]] || usage
      case $1 in
        --folder) folder=$(realpath -m -- "$2") ;;
        --only) IFS=, read -ra parts <<<"$2" ;;
        --variant) variants+=("$(realpath -ms -- "$2")") ;;
        --seconds) seconds=$2 ;;
      esac
      shift
      ;;
    -*) usage ;;
    *) if [[ -z $file ]]; then file=$1; else usage; fi ;;
  esac
  shift
done
[[ $seconds =~ ^[1-9][0-9]{0,5}$ && (-z $file || -z $folder) ]] || usage
for part in "${parts[@]}"; do [[ $part != *" "* && " ${all_parts[*]} " == *" $part "* ]] || usage; done

if [[ -n $folder ]]; then
  mkdir -p "$folder"
  rm -f "$folder"/{summary.txt,reports.json,kernels.ncu-rep}
  file=$folder/gpu-check.txt
fi
file=${file:-gpu-check.txt}
: >"$file"

# shellcheck source=scripts/lib/gpu/wheels.sh
source "$here/lib/gpu/wheels.sh"
if [[ -d $here/libexec ]]; then # in a bundle
  programs=$here/bin suite=$here/bin/gpu_backend_test mpirun=$here/bin/mpirun
  for variant in "$here"/variants/*.so; do
    if [[ -f $variant ]]; then variants+=("$variant"); fi
  done
else
  # shellcheck source=scripts/lib/setup.sh
  source "$here/lib/setup.sh"
  build_gpu_checks
  programs=$build_dir/bin suite=$build_dir/tests/bin/gpu_backend_test mpirun=mpirun
  export ECHELON_CUDA_PLUGIN=${ECHELON_CUDA_PLUGIN:-$build_dir/lib/libechelon_cuda.so}
  offer_wheels
fi
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 ECHELON_REQUIRE_GPU=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_oob_tcp_if_include=lo
export NCCL_DEBUG=${NCCL_DEBUG:-WARN}

# shellcheck source=scripts/lib/gpu/verdicts.sh
source "$here/lib/gpu/verdicts.sh"
# shellcheck source=scripts/lib/gpu/checks.sh
source "$here/lib/gpu/checks.sh"
open_record "$file" "$folder" "$seconds"
if $brief; then choose_tiny_problems; else choose_problems; fi

describe_machine >>"$log" 2>&1
check "the doctor looks for NCCL and cuSPARSE" 30 list_libraries
check "the GPU starts" 60 start_gpu
if ! $passed; then
  sed -n '/^== the GPU starts/,$ { /^error:/,/^--/p }' "$log" >&2
  # The benchmark takes no self-test, and shows which kernels are sound.
  if grep -q 'failed the self-test' "$log"; then check_kernels; fi
  finish 5
fi
for part in "${all_parts[@]}"; do
  if [[ " ${parts[*]} " == *" $part "* ]]; then "check_${part/-/_}"; fi
done
finish "$((failures > 0 ? 4 : 0))"
