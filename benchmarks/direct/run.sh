#!/usr/bin/env bash
# Races the direct solver against PARDISO, MUMPS, CHOLMOD and UMFPACK. Leave the machine otherwise
# idle.
# usage: benchmarks/direct/run.sh [SYSTEM]... [OPTION]...    (--help lists them)
# The systems, the peers' settings and every turn's figures are kept in build/benchmark/direct.
set -euo pipefail
# shellcheck source=scripts/lib/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib/setup.sh"
# shellcheck source=benchmarks/conda.sh
source "$root/benchmarks/conda.sh"

install_packages build benchmark benchmark-direct
install_test_modules
configure -DECHELON_BUILD_BENCHMARKS=ON
build direct_benchmark
find_conda_library MKL_LIBRARY mkl libmkl_rt.so
find_conda_library OPENBLAS_LIBRARY libopenblas libopenblas.so.0
allow_local_mpirun
/usr/bin/python3 "$root/benchmarks/direct/race.py" "$@"
