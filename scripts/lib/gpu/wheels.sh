# shellcheck shell=sh
# NVIDIA's libraries as pip installs them.

# Prints the folders from which the PATH's Python would import them, one a line.
wheel_folders() {
  (cd / && python3 -c 'import os, sys
for folder in sys.path:
    if folder and os.path.isdir(os.path.join(folder, "nvidia")): print(folder)') 2>/dev/null || true
}

# Echelon looks in PYTHONPATH, but starts no Python to ask for an environment that is not activated.
offer_wheels() {
  wheels=$(wheel_folders | paste -sd :)
  if [ -n "$wheels" ]; then export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$wheels"; fi
}
