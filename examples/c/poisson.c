/* Solves -u'' = 2 with u(0) = u(1) = 0, whose answer is x (1 - x). It needs no mpirun. */
#include <echelon/echelon.h>
#include <stdio.h>

enum { n = 999 };

int main(void) {
  static int32_t pointers[n + 1], indices[3 * n];
  static double values[3 * n], f[n], u[n];
  const double h = 1.0 / (n + 1);
  int32_t count = 0;
  for (int32_t i = 0; i < n; ++i) {
    for (int32_t j = i - 1; j <= i + 1; ++j) {
      if (j < 0 || j == n) continue;
      indices[count] = j;
      values[count++] = (j == i ? 2 : -1) / (h * h);
    }
    pointers[i + 1] = count;
    f[i] = 2;
  }

  /* Fields that are left out mean doubles, 32-bit indices from 0, host memory and one vector. */
  const echelon_matrix a = {
      .rows = n, .nonzeros = count, .pointers = pointers, .indices = indices, .values = values};
  const echelon_vectors b = {.rows = n, .values = f}, x = {.rows = n, .values = u};

  echelon_solver* solver;
  echelon_outcome outcome;
  int status = echelon_create_serial("solver: {accuracy: 1e-9}", &solver);
  if (status == ECHELON_OK) status = echelon_set_up(solver, &a, 1, 0);
  if (status == ECHELON_OK) status = echelon_solve(solver, &b, NULL, &x);
  if (status == ECHELON_OK) status = echelon_get_outcome(solver, &outcome);
  if (status == ECHELON_OK) {
    printf("%s in %d iterations\n", outcome.reason, (int)outcome.iterations);
    for (int i = 99; i < n; i += 200) printf("u(%.1f) = %.12f\n", (i + 1) * h, u[i]);
  } else {
    fprintf(stderr, "error: %s\n", echelon_message());
  }
  echelon_destroy(solver);
  return status;
}
