"""Newton's method for -u_xx - u_yy + u^3 = f on the unit square, with a strip of it on each rank.

Run it as: mpirun -n 2 python3 -m mpi4py newton.py
"""

import numpy as np
import scipy.sparse
from mpi4py import MPI

import echelon

comm = MPI.COMM_WORLD
side = 64
n = side * side
first, last = n * comm.rank // comm.size, n * (comm.rank + 1) // comm.size

# A real program would assemble only its own rows.
line = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(side, side)) * (side + 1) ** 2
laplacian = scipy.sparse.kronsum(line, line, format="csr")[first:last]
wave = np.sin(np.pi * np.arange(1, side + 1) / (side + 1))
whole_answer = 5 * np.outer(wave, wave).ravel()
answer = whole_answer[first:last]
f = laplacian @ whole_answer + answer**3

u = np.zeros(last - first)
with (
    echelon.Solver(laplacian, comm, operation="spmv") as diffusion,
    echelon.Solver(laplacian, comm, solver={"preconditioner": "amg"}) as jacobian,
):
    for step in range(20):
        change = jacobian.solve(f - diffusion.multiply(u) - u**3)
        u += change
        size = comm.allreduce(np.abs(change).max(initial=0), MPI.MAX)
        if comm.rank == 0:
            print(f"step {step}: {jacobian.report['iterations']} iterations, change {size:.1e}")
        if size < 1e-9:
            break
        jacobian.update(laplacian + scipy.sparse.diags(3 * u**2, first, shape=laplacian.shape))

error = comm.allreduce(np.abs(u - answer).max(initial=0), MPI.MAX)
if comm.rank == 0:
    print(f"largest error: {error:.1e}")
