# The checkpoint beside this file has the first step as finished, and the second in a correction.
matrix: {generate: poisson2d, size: 8}
checkpoint: {directory: .}
steps:
  - {name: load, operation: spmv, vector: pattern}
  - {operation: solve, rhs: previous, solver: {method: cg, preconditioner: jacobi}}
