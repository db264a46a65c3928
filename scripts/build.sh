#!/usr/bin/env bash
# Installs what is missing and builds all that `cmake --install` needs: build/bin/echelon, the
# library, and the CUDA plugin where there is a toolkit. Arguments go to CMake.
set -euo pipefail
# shellcheck source=scripts/lib/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib/setup.sh"

install_packages build
configure "$@"
build echelon_with_plugin
