#!/usr/bin/env bash
# Builds and runs the race of the PETSc plug-in against BoomerAMG. Leave the machine otherwise idle.
# Arguments go to petsc_plugin.py.
set -euo pipefail
# shellcheck source=scripts/lib/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/lib/setup.sh"

install_packages build benchmark
configure -DECHELON_BUILD_BENCHMARKS=ON
for target in echelon echelon_petsc petsc_benchmark; do build "$target"; done
allow_local_mpirun
/usr/bin/python3 "$root/benchmarks/petsc_plugin.py" "$@"
