"""Becomes the command in its arguments, on the core that CTest has given to the test.

CTest's own PROCESSOR_AFFINITY does nothing in distributions' builds of CMake.
"""

import os
import re
import signal
import sys

if given := re.match(r"id:(\d+)", os.environ.get("CTEST_RESOURCE_GROUP_0_CORES", "")):
    cpus = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [cpus[int(given[1]) % len(cpus)]])
for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored_by_python, signal.SIG_DFL)
os.execvp(sys.argv[1], sys.argv[1:])
