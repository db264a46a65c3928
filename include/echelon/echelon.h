/* Echelon's C interface: sparse products, triangular solves and linear solves over MPI.
 *
 *   echelon_solver* solver;
 *   echelon_create(MPI_COMM_WORLD, "solver: {preconditioner: amg}", &solver);
 *   echelon_set_up(solver, &a, 1, 0);
 *   echelon_solve(solver, &b, NULL, &x);
 *   echelon_update(solver, &a, 0);         (new values in the same pattern)
 *   echelon_solve(solver, &b, &x, &x);     (from the last answer)
 *   echelon_destroy(solver);
 *
 * A function that returns an int returns an echelon_status. One that is marked collective must be
 * called by every rank of the solver's communicator, and fails on all of them or on none. The
 * library copies what it needs, so no array has to outlive a call. A solver serves one thread at a
 * time.
 */
#ifndef ECHELON_ECHELON_H
#define ECHELON_ECHELON_H

#include <mpi.h>
#include <stdint.h>

/* Changes, with the library's soname, when a compiled program would no longer work. */
#define ECHELON_ABI_VERSION 1

#define ECHELON_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef struct echelon_solver echelon_solver;

/* The numbers are the exit codes of the echelon command, which gives 3 for 6. */
enum echelon_status {
  ECHELON_OK = 0,
  ECHELON_BUG = 1,
  ECHELON_BAD_INPUT = 2,     /* options, arrays, or a call out of turn */
  ECHELON_NUMERICAL = 3,     /* a zero pivot, or a result that is not finite */
  ECHELON_MISMATCH = 4,      /* validation failed */
  ECHELON_MACHINE = 5,       /* out of memory, no GPU, or a failure of MPI or CUDA */
  ECHELON_NOT_CONVERGED = 6, /* the solve fell short, and x holds its best iterate */
  ECHELON_CANCELLED = 75     /* by the progress callback */
};

/* A complex number is its real part and then its imaginary part. */
enum echelon_scalar {
  ECHELON_FLOAT64 = 0,
  ECHELON_FLOAT32 = 1,
  ECHELON_COMPLEX128 = 2,
  ECHELON_COMPLEX64 = 3
};
enum echelon_index { ECHELON_INT32 = 0, ECHELON_INT64 = 1 };
enum echelon_memory { ECHELON_HOST = 0, ECHELON_DEVICE = 1 };

/* This rank's rows of a matrix, as CSR. Ranks hold consecutive rows, in the order of the ranks, and
 * may hold none. Columns may be in any order within a row, and repeated ones are added. A field
 * that is left zero has the usual meaning. */
typedef struct echelon_matrix {
  int64_t rows;         /* on this rank */
  int64_t columns;      /* of the whole matrix, or 0 if it is square */
  int64_t nonzeros;     /* on this rank: the length of indices and of values */
  const void* pointers; /* rows + 1 of them, from base to base + nonzeros */
  const void* indices;  /* global column numbers */
  const void* values;
  int32_t pointer_type; /* an echelon_index */
  int32_t index_type;   /* an echelon_index */
  int32_t base;         /* 0 or 1: what pointers and indices count from */
  int32_t scalar;       /* an echelon_scalar */
  int32_t memory;       /* an echelon_memory, for all three arrays */
  int32_t block_size;   /* the unknowns of a node, for multigrid, unless the options say it */
} echelon_matrix;

/* This rank's rows of one or more vectors, split like a matrix's, though not necessarily at the
 * same rows. Entry (i, j) is values[i * row_stride + j * column_stride]. */
typedef struct echelon_vectors {
  int64_t rows;          /* on this rank */
  int64_t columns;       /* how many vectors, or 0 for one */
  void* values;          /* only read, where the vectors are an input */
  int64_t row_stride;    /* 0 for 1 */
  int64_t column_stride; /* 0 for rows * row_stride */
  int32_t scalar;        /* an echelon_scalar */
  int32_t memory;        /* an echelon_memory */
} echelon_vectors;

/* The version of the library that was loaded, such as "0.1.0", and of its binary interface. */
ECHELON_API const char* echelon_version(void);
ECHELON_API int32_t echelon_abi_version(void);

/* Why this thread's last failed call failed. The text lasts until the next one fails. */
ECHELON_API const char* echelon_message(void);

/* Collective. `options` is YAML with a case's keys, less those that name files or vectors, or NULL.
 * `operation` is `solve` unless it says otherwise. MPI must have been initialised. The solver works
 * on a duplicate of the communicator. On failure, *solver is NULL. */
ECHELON_API int echelon_create(MPI_Comm comm, const char* options, echelon_solver** solver);
/* The same, for a communicator as Fortran or mpi4py's py2f gives it. */
ECHELON_API int echelon_create_fortran(MPI_Fint comm, const char* options, echelon_solver** solver);
/* The same, for this process alone. It never calls MPI, which need not be initialised. */
ECHELON_API int echelon_create_serial(const char* options, echelon_solver** solver);
/* Collective. NULL is allowed. Call it before MPI_Finalize, or MPI's own objects are left to it. */
ECHELON_API void echelon_destroy(echelon_solver* solver);

/* Collective. Changes the keys that `options` names, and a key that is `null` gets its default
 * back. If only `rtol`, `atol`, `accuracy`, `max_iterations` or `validate` change, the set-up
 * stays. Otherwise the next operation makes it again. */
ECHELON_API int echelon_set_options(echelon_solver* solver, const char* options);

/* Collective, before the set-up. The solver works on this CUDA device, reads device arrays after
 * the work that is already in `stream` (a cudaStream_t), and has written them when a call returns.
 * Without it, they are the thread's current device and the default stream. */
ECHELON_API int echelon_use_device(echelon_solver* solver, int32_t device, void* stream);

/* Collective. Gives a solve what a case would read from a file. `key` is "nullspace", which counts
 * unless the options have that key, or a key of the preconditioner: "near_nullspace",
 * "coordinates", "fields", "first.near_nullspace" or "first.coordinates". NULL withdraws what was
 * given. After a change, the next operation makes the set-up again. */
ECHELON_API int echelon_attach_vectors(echelon_solver* solver, const char* key,
                                       const echelon_vectors* vectors);
/* Collective. The same for "preconditioner", the matrix that the next set-up or update builds the
 * preconditioner from in place of the system's, and for schur's "second.matrix". */
ECHELON_API int echelon_attach_matrix(echelon_solver* solver, const char* key,
                                      const echelon_matrix* matrix);

enum echelon_set_up_flags {
  ECHELON_NO_UPDATES = 1,         /* spare what updates reuse: each is a fresh set-up */
  ECHELON_PRECONDITIONER_ONLY = 2 /* choose for echelon_precondition, not for echelon_solve */
};

/* Collective. Analyses the matrix and prepares the operation, in place of any earlier one. It is
 * tuned for `columns` vectors at a time (0 for one), and serves any number. */
ECHELON_API int echelon_set_up(echelon_solver* solver, const echelon_matrix* matrix,
                               int64_t columns, int32_t flags);

enum echelon_update_flags { ECHELON_KEEP_PRECONDITIONER = 1 };

/* Collective. Takes new values in the pattern of the set-up, and reuses its analysis. Another
 * pattern is refused. `pointers` and `indices` may be NULL, for values in the order and the split
 * of the last call that had them. */
ECHELON_API int echelon_update(echelon_solver* solver, const echelon_matrix* matrix, int32_t flags);

/* Collective. Solves A x = b, for `operation: solve` or `trisolve`. `guess` is NULL to start from
 * zero, and may be x. x may be b. It is written only for ECHELON_OK and ECHELON_NOT_CONVERGED. */
ECHELON_API int echelon_solve(echelon_solver* solver, const echelon_vectors* b,
                              const echelon_vectors* guess, const echelon_vectors* x);
/* Collective. y = A x, for `operation: spmv`. */
ECHELON_API int echelon_multiply(echelon_solver* solver, const echelon_vectors* x,
                                 const echelon_vectors* y);
/* Collective. z = M^-1 r: one application of the preconditioner of `operation: solve`, for a caller
 * with an iteration of its own. It is not validated. */
ECHELON_API int echelon_precondition(echelon_solver* solver, const echelon_vectors* r,
                                     const echelon_vectors* z);

/* How the last solve ended, on all its columns. */
typedef struct echelon_outcome {
  int64_t iterations;       /* the most of any column */
  double relative_residual; /* the largest |b - Ax| / |b| */
  double estimated_error;   /* relative to the answer's largest entry, or -1 if none was made */
  const char* reason;       /* the report's `reason`, which lasts until the solver's next call */
} echelon_outcome;

ECHELON_API int echelon_get_outcome(echelon_solver* solver, echelon_outcome* outcome);
/* The last operation as a step of the JSON report, with the last set-up or update and the notices
 * since. The text lasts until the solver's next call. */
ECHELON_API int echelon_get_report(echelon_solver* solver, const char** json);

typedef struct echelon_progress {
  int64_t iteration;        /* or -1 during a set-up */
  double relative_residual; /* of the column that is furthest behind, or -1 during a set-up */
} echelon_progress;

/* Returns 0 to go on. Anything else, on any rank, cancels the call on all of them. */
typedef int (*echelon_progress_callback)(const echelon_progress* progress, void* user);
/* The callback runs on the calling thread, every few iterations and between the parts of a set-up.
 * It must not call this solver. NULL removes it. */
ECHELON_API int echelon_set_progress(echelon_solver* solver, echelon_progress_callback callback,
                                     void* user);

enum echelon_log_level { ECHELON_NOTE = 0, ECHELON_WARNING = 1 };

typedef void (*echelon_log_callback)(int32_t level, const char* text, void* user);
/* The library prints nothing. This callback gets its notes and warnings, on each rank that sets it.
 * NULL removes it. */
ECHELON_API int echelon_set_log(echelon_solver* solver, echelon_log_callback callback, void* user);

#ifdef __cplusplus
}
#endif

#endif
