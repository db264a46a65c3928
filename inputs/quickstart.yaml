# Diffusion with variable coefficients on a 64 x 64 x 64 grid: 262,144 unknowns.
#   mpirun -n 2 echelon run inputs/quickstart.yaml
# To solve with a file in its place, add: --set matrix=FILE
matrix: {generate: diffusion7, size: 64}
operation: solve
rhs: manufactured # the matrix times a known vector
