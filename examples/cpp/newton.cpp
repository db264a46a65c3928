// Newton's method under MPI for -laplace(u) + u^3 = f on the unit square, with u = 0 on its edge.
// f is chosen so that u = 16 x (1 - x) y (1 - y). Any number of ranks prints the same digits.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <echelon/echelon.hpp>
#include <vector>

constexpr int n = 63;  // points along a side
constexpr double h = 1.0 / (n + 1);

double largest_on_any_rank(double value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return value;
}

void newton(int rank, int ranks) {
  // This rank's rows of the Laplacian L, with global columns.
  std::vector<int> pointers{0}, indices, diagonal;
  std::vector<double> values, f;
  for (int row = n * n * rank / ranks; row < n * n * (rank + 1) / ranks; ++row) {
    const int i = row % n, j = row / n;
    diagonal.push_back(pointers.back());
    indices.push_back(row);
    if (i > 0) indices.push_back(row - 1);
    if (i < n - 1) indices.push_back(row + 1);
    if (j > 0) indices.push_back(row - n);
    if (j < n - 1) indices.push_back(row + n);
    pointers.push_back(static_cast<int>(indices.size()));
    values.resize(indices.size(), -1 / (h * h));

    const double x = (i + 1) * h, y = (j + 1) * h, p = x * (1 - x), q = y * (1 - y);
    f.push_back(32 * (p + q) + std::pow(16 * p * q, 3));
  }

  echelon::Solver solver(MPI_COMM_WORLD, "solver: {preconditioner: amg, accuracy: 1e-11}");
  std::vector<double> u(f.size()), next(f.size()), b(f.size());
  for (int step = 1; step <= 20; ++step) {
    // (L + 3 u^2) next = f + 2 u^3
    for (std::size_t i = 0; i < u.size(); ++i) {
      values[diagonal[i]] = 4 / (h * h) + 3 * u[i] * u[i];
      b[i] = f[i] + 2 * u[i] * u[i] * u[i];
    }
    if (step == 1) {
      solver.set_up({pointers, indices, values});
    } else {
      solver.update({pointers, indices, values});
    }
    solver.solve(b, u, next);  // with u as the guess

    double change = 0, peak = 0;
    for (std::size_t i = 0; i < u.size(); ++i) {
      change = std::max(change, std::abs(next[i] - u[i]));
      peak = std::max(peak, next[i]);
    }
    change = largest_on_any_rank(change);
    peak = largest_on_any_rank(peak);
    u.swap(next);
    if (rank == 0) {
      std::printf("step %d: %d iterations, change %.3e, peak %.17g\n", step,
                  static_cast<int>(solver.outcome().iterations), change, peak);
    }
    if (change < 1e-9) return;
  }
  throw std::runtime_error("Newton's method did not converge");
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0, ranks = 1, status = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  try {
    newton(rank, ranks);
  } catch (const std::exception& error) {  // Echelon's errors reach every rank
    if (rank == 0) std::fprintf(stderr, "error: %s\n", error.what());
    status = 1;
  }
  MPI_Finalize();
  return status;
}
