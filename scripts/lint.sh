#!/usr/bin/env bash
# Checks the format and the static analysis of all code, tests and benchmarks included.
set -euo pipefail
# shellcheck source=scripts/lib/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/setup.sh"

install_packages build test benchmark lint
cd "$root"

files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

tools=$build_dir/lint-tools
if [[ ! -x $tools/bin/ruff || ! -x $tools/bin/mypy ]]; then
  /usr/bin/python3 -m venv "$tools"
  "$tools/bin/pip" install --quiet --requirement scripts/lib/lint-requirements.txt
fi

echo "clang-format"
files '*.c' '*.h' '*.cpp' '*.hpp' '*.cu' '*.cuh' | xargs -0 clang-format --dry-run --Werror
echo "shellcheck"
files '*.sh' '*.sbatch' .ci/run | xargs -0 shellcheck --external-sources
echo "ruff"
"$tools/bin/ruff" check --quiet
"$tools/bin/ruff" format --check --quiet
echo "mypy"
files '*.py' ':!tests' | xargs -0 --no-run-if-empty "$tools/bin/mypy"
echo "clang-tidy"
configure -DECHELON_BUILD_TESTS=ON -DECHELON_BUILD_BENCHMARKS=ON
files '*.c' '*.cpp' | xargs -0 /usr/bin/python3 scripts/lib/tidy.py "$build_dir" "$(build_jobs)"
