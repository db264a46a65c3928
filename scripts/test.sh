#!/usr/bin/env bash
# Installs what is missing, builds everything and runs the tests. Arguments go to CTest.
set -euo pipefail
# shellcheck source=scripts/lib/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/setup.sh"

install_packages build test bundle
install_test_modules
configure -DECHELON_BUILD_TESTS=ON
build
ctest --test-dir "$build_dir" --output-on-failure --no-tests=error --parallel "$(build_jobs)" "$@"
