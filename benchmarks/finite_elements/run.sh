#!/usr/bin/env bash
# Solves finite-element systems with no settings, and races that against MUMPS and a tuned PETSc.
# Leave the machine otherwise idle.
# usage: benchmarks/finite_elements/run.sh MODE... [OPTION]...    (--help lists them)
set -euo pipefail
# shellcheck source=scripts/lib/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib/setup.sh"
# shellcheck source=benchmarks/conda.sh
source "$root/benchmarks/conda.sh"

install_packages build benchmark benchmark-direct
install_test_modules
configure -DECHELON_BUILD_BENCHMARKS=ON
for target in echelon direct_benchmark petsc_peer; do build "$target"; done
find_conda_library OPENBLAS_LIBRARY libopenblas libopenblas.so.0
allow_local_mpirun
export OMP_NUM_THREADS=1 # a rank is one core, as for the peers
export PYTHONPATH=$root/benchmarks:$root/benchmarks/direct${PYTHONPATH:+:$PYTHONPATH}
/usr/bin/python3 "$root/benchmarks/finite_elements/finite_elements.py" "$@"
