#!/usr/bin/env bash
# Times Echelon beside PETSc, MKL, Eigen, BoomerAMG and GAMG. Leave the machine otherwise idle.
# usage: benchmarks/run.sh [MATRIX_FILE]...
# The files make a second table. Everything is written to build/benchmark.
set -euo pipefail
# shellcheck source=scripts/lib/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/lib/setup.sh"
# shellcheck source=benchmarks/conda.sh
source "$root/benchmarks/conda.sh"

# race RANKS NAME TASKS MATRIX...
race() {
  local binding=core
  if [[ $2 == threads ]]; then binding=none; fi
  mpirun -n "$1" --bind-to "$binding" "$build_dir/bin/echelon_benchmark" "$results/$2-$1.json" "${@:3}"
}

install_packages build benchmark plot
configure -DECHELON_BUILD_BENCHMARKS=ON
build echelon_benchmark
find_conda_library MKL_LIBRARY mkl libmkl_rt.so
allow_local_mpirun
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_THREADING_LAYER=SEQUENTIAL

results=$build_dir/benchmark
mkdir -p "$results"
rm -f "$results"/{large,multigrid,threads,files}-[12].json
# The targets are means over the first three.
large=(diffusion7:128 diffusion27:84 mesh:100 blocks3:56 powerlaw:100)
race 1 large spmv,lower_solve,spmv_8,lower_solve_8 "${large[@]}"
race 2 large spmv,lower_solve,cg "${large[@]}"
race 2 multigrid amg "${large[@]:0:3}"
race 1 threads cg_threads,amg_threads "${large[@]:0:3}"
if (($# > 0)); then race 1 files spmv,lower_solve "$@"; fi
/usr/bin/python3 "$root/benchmarks/summary.py" "$results"
