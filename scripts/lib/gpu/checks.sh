# shellcheck shell=bash
# The parts of gpu-check.sh, which sets the variables that are not set here. A part is a function
# check_NAME.
# shellcheck disable=SC2154

# write_case NAME KIND SIZE LINE...
write_case() { printf '%s\n' "matrix: {generate: $2, size: $3}" "${@:4}" >"$work/$1.yaml"; }

# write_solve NAME KIND SIZE SOLVER [LINE]...
write_solve() { write_case "$1" "$2" "$3" 'operation: solve' 'rhs: {random: 1}' "solver: $4" "${@:5}"; }

# write_cases GRID SMALL_GRID TIMED_GRID TIMED_DIRECT_GRID REPEAT
write_cases() {
  local amg='{method: cg, preconditioner: amg}' ic0='{method: cg, preconditioner: ic0}'
  local blocks='{method: cg, preconditioner: {type: ic0, ordering: blocks}}'
  write_case spmv diffusion27 "$1" 'operation: spmv' 'vector: {random: 1, columns: 5}'
  write_case trisolve diffusion27 "$1" 'operation: trisolve' 'triangle: lower' 'extract: true' \
    'rhs: {random: 1}'
  write_solve cg diffusion27 "$1" "$ic0"
  write_solve amg diffusion7 "$1" "$amg"
  write_solve direct diffusion7 "$2" '{method: direct}'
  write_solve multigrid diffusion7 "$3" "$amg" "repeat: $5"
  write_solve ic0 diffusion7 "$3" "$ic0" "repeat: $5"
  write_solve ic0-in-blocks diffusion7 "$3" "$blocks" "repeat: $5"
  write_solve direct-solver diffusion7 "$4" '{method: direct}' "repeat: $5"
}

# Each matrix is several times as large as a card's cache.
choose_problems() {
  write_cases 64 24 160 64 3
  rounds=21 matrices=(diffusion7:200 diffusion27:128 mesh:140 blocks3:64 powerlaw:128)
  profiled_matrices=(diffusion27:128 blocks3:48) tests='*'
  sanitized_tests='Product.Padding*:TriangularSolve.*RandomTriangles:ConjugateGradient.Sums*'
}

choose_tiny_problems() {
  write_cases 6 4 6 4 1
  rounds=1 matrices=(diffusion7:6 diffusion27:5 mesh:5 blocks3:3 powerlaw:5)
  profiled_matrices=(diffusion27:5) tests='Product.Padding*' sanitized_tests=$tests
}

describe_machine() {
  date -u
  uname -srm
  timeout -k 2 10 "$programs/echelon" --version || true
  timeout -k 2 15 nvidia-smi || true
  timeout -k 2 10 nvidia-smi topo -m || true
}

list_libraries() { timed "$programs/echelon" doctor --env --directory "$work" | tee "$work/libraries"; }

# has_library NCCL|CUSPARSE: one that the user has named counts, so that a wrong name fails.
has_library() {
  local variable=ECHELON_$1_PATH
  [[ -n ${!variable:-} ]] || grep -qs "^export $variable=" "$work/libraries"
}

gpu_count() {
  local count visible
  count=$(timeout -k 2 10 nvidia-smi -L 2>/dev/null | grep -c '^GPU' || true)
  if [[ -n ${CUDA_VISIBLE_DEVICES:-} ]]; then # nvidia-smi ignores it
    IFS=, read -ra visible <<<"$CUDA_VISIBLE_DEVICES"
    count=$((${#visible[@]} < count ? ${#visible[@]} : count))
  fi
  echo "$count"
}

# case_command CASE FOLDER [KEY=VALUE]...: sets `command`.
case_command() {
  local setting
  command=("$programs/echelon" run "$work/$1.yaml" --output-dir "$work/$2")
  for setting in "${@:3}"; do command+=(--set "$setting"); done
}

# on_ranks RANKS COMMAND...
on_ranks() { if (($1 == 1)); then timed "${@:2}"; else timed "$mpirun" -n "$@"; fi; }

# run_case RANKS CASE FOLDER [KEY=VALUE]...: the program validates its result.
run_case() {
  case_command "${@:2}"
  on_ranks "$1" "${command[@]}"
}

# report_value CASE FOLDER KEY
report_value() { sed -n "s/.*\"$3\": *\"\([^\"]*\)\".*/\1/p" "$work/$2/$1.report.json"; }

# matches_cpu CASE FOLDER
matches_cpu() {
  { [[ -f $work/cpu/$1.result.h5 ]] || run_case 1 "$1" cpu backend=cpu; } &&
    timed "$programs/echelon" compare "$work/cpu/$1.result.h5" "$work/$2/$1.result.h5"
}

# same_bits RANKS CASE FOLDER [KEY=VALUE]...
same_bits() { run_case "$@" backend=cuda && matches_cpu "$2" "$3"; }

# One rank for each GPU, up to four. Two ranks share a lone GPU.
start_gpu() {
  run_case 1 spmv start backend=cuda || return
  device=$(report_value spmv start device) gpus=$(gpu_count)
  ranks=$((gpus < 2 ? 2 : gpus > 4 ? 4 : gpus))
}

# can_start_ranks WHAT: if not, that is skipped.
can_start_ranks() {
  if [[ -z ${starts_ranks:-} && -x $(command -v "$mpirun") ]]; then
    check "mpirun starts $ranks ranks" 20 on_ranks "$ranks" "$programs/echelon" --version
    starts_ranks=$passed
  fi
  case ${starts_ranks:-} in
    true) return 0 ;;
    false) skip "$1: mpirun has started no ranks" ;;
    *) skip "$1: mpirun is missing" ;;
  esac
  return 1
}

# find_tool NAME: sets `tool` to one of NVIDIA's, or says that it is skipped.
find_tool() {
  local place path=$PATH
  for place in "${CUDA_HOME:-/usr/local/cuda}/bin" /opt/nvidia/nsight-compute/*; do path+=:$place; done
  if [[ $device == emulated ]]; then
    skip "$1: it cannot see into the emulated device"
  elif tool=$(PATH=$path command -v "$1"); then
    return 0
  else
    skip "$1: it is not installed"
  fi
  return 1
}

check_bits() {
  local case
  for case in spmv trisolve cg amg direct; do
    check "$case on 1 GPU rank(s) has the CPU's bits" 30 same_bits 1 "$case" gpu
  done
  if has_library CUSPARSE; then
    check "cg with cuSPARSE validates" 30 run_case 1 cg cusparse backend=cuda cuda.kernels=cusparse
  else
    skip "cg with cuSPARSE: it was not found"
  fi
}

# check_suite NAME SECONDS FILTER COMMAND...: the command starts the back-end tests.
check_suite() {
  if has_library CUSPARSE; then
    check "$1" "$2" printing 'PASSED +\] [1-9]' "${@:4}" "$suite" "--gtest_filter=$3"
  else
    skip "$1: cuSPARSE was not found"
  fi
}

check_tests() { check_suite "back-end tests on 1 rank" 90 "$tests" timed; }

check_kernels() {
  local matrix variant rivals=()
  for variant in "${variants[@]}"; do rivals+=(--variant "$variant"); done
  if ! has_library CUSPARSE; then
    skip "cuSPARSE's times: it was not found"
    rivals+=(--no-cusparse)
  fi
  for matrix in "${matrices[@]}"; do
    check "timed kernels are right on $matrix" $((45 + 10 * ${#variants[@]})) \
      tabled timed "$programs/gpu_benchmark" "$rounds" "$matrix" "${rivals[@]}"
  done
}

# time_solve CASE
time_solve() {
  local variant status=0 place=0
  solves+=("$1" CPU "$work/cpu/$1.report.json" "$1" GPU "$work/gpu/$1.report.json")
  same_bits 1 "$1" gpu || status=$?
  for variant in "${variants[@]}"; do
    place=$((place + 1))
    solves+=("$1" "variant $(basename "$variant" .so)" "$work/variant$place/$1.report.json")
    ECHELON_CUDA_PLUGIN=$variant same_bits 1 "$1" "variant$place" || status=$?
  done
  return "$status"
}

check_solves() {
  local case solves=()
  for case in multigrid ic0-in-blocks ic0 direct-solver; do
    check "timed solve by $case has the CPU's bits" $((45 + 15 * ${#variants[@]})) time_solve "$case"
  done
  if ! command -v python3 >/dev/null; then
    skip "the table of solves: python3 is missing, so see what each run printed"
  elif ! tabled python3 "$here/lib/gpu/solve_table.py" "$device" "$folder/reports.json" \
    "${solves[@]}" 2>>"$log"; then
    note_failure "FAILED   the table of solves"
  else
    write_summary
  fi
}

check_ranks() {
  local case
  can_start_ranks "runs on several ranks" || return 0
  for case in spmv trisolve cg amg direct; do
    check "$case on $ranks GPU rank(s) has the CPU's bits" 30 same_bits "$ranks" "$case" ranks
  done
}

# nccl_on_one_card RANKS CASE: NCCL refuses two ranks on a card, unless it takes them for two hosts.
nccl_on_one_card() {
  local rank all=() cards=${CUDA_VISIBLE_DEVICES:-0}
  case_command "$2" "one-card$1" backend=cuda cuda.collectives=nccl cuda.timeout=20
  for ((rank = 0; rank < $1; rank++)); do
    all+=(: -n 1 env "NCCL_HOSTID=echelon-check-$rank" NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1
      "CUDA_VISIBLE_DEVICES=${cards%%,*}" "${command[@]}")
  done
  timed "$mpirun" "${all[@]:1}" && [[ $(report_value "$2" "one-card$1" collectives) == nccl ]] &&
    matches_cpu "$2" "one-card$1"
}

check_nccl() {
  if ! has_library NCCL; then
    skip "NCCL: it was not found"
    return
  fi
  can_start_ranks NCCL || return 0
  if ((gpus >= 2)); then
    check "cg over NCCL between GPUs has the CPU's bits" 40 \
      same_bits "$ranks" cg nccl cuda.collectives=nccl cuda.timeout=20
  else
    skip "NCCL between GPUs: there are not two"
  fi
  check "cg over NCCL on 2 ranks of one card has the CPU's bits" 40 nccl_on_one_card 2 cg
  if $passed; then
    check "amg over NCCL on 3 ranks of one card has the CPU's bits" 40 nccl_on_one_card 3 amg
  else
    skip "amg over NCCL on 3 ranks of one card: 2 ranks did not pass"
  fi
}

# The card's clocks stay as they are.
check_profile() {
  find_tool ncu || return 0
  local section sections=() ncu=("$tool" --clock-control none --target-processes all)
  for section in SpeedOfLight MemoryWorkloadAnalysis WarpStateStats LaunchStats Occupancy; do
    sections+=(--section "$section")
  done
  check "Nsight Compute reads the counters of the kernels" 60 printing '^ +Duration ' \
    timed "${ncu[@]}" "${sections[@]}" --launch-count 40 --page details --force-overwrite \
    --export "$work/kernels" "$programs/gpu_benchmark" 0 "${profiled_matrices[@]}" --no-cusparse
  if [[ -f $work/kernels.ncu-rep && $folder != "$work" ]]; then mv "$work/kernels.ncu-rep" "$folder"; fi
  case_command multigrid profile backend=cuda cuda.graphs=false repeat=1
  check "Nsight Compute times each kernel of a multigrid solve" 45 printing 'gpu__time_duration' \
    timed "${ncu[@]}" --cache-control none --metrics gpu__time_duration.sum --launch-count 2000 \
    --nvtx --nvtx-include iteration/ --print-summary per-kernel "${command[@]}"
}

# Only Echelon's own kernels: cuSPARSE's are known to draw false reports.
check_sanitizer() {
  find_tool compute-sanitizer || return 0
  local kind left_out=()
  for kind in memcheck synccheck racecheck; do
    # It polls shared memory on purpose, with no barrier.
    if [[ $kind == racecheck ]]; then left_out=(--kernel-name-exclude kns=solve_pieces); fi
    check_suite "compute-sanitizer's $kind" 60 "$sanitized_tests" timed "$tool" --tool "$kind" \
      --error-exitcode 1 --target-processes all --report-api-errors no --kernel-name kns=echelon \
      "${left_out[@]}"
  done
}

check_rank_tests() {
  can_start_ranks "back-end tests on several ranks" || return 0
  check_suite "back-end tests on $ranks ranks" 180 "$tests" on_ranks "$ranks"
}
