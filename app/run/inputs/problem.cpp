#include "app/run/inputs/problem.hpp"

#include "options/settings/names.hpp"
#include "solvers/sparse/summary.hpp"

namespace echelon {
namespace {

// A place in the problem for one or more vectors.
struct Slot {
  std::string name;
  const Layout& layout;
  std::string_view counts;  // what the layout counts in the applied matrix
  int columns;              // how many copies of a named vector to make
};

template <class W>
HostVectors<W> fill(const Communicator& comm, const Step& step, const Slot& slot,
                    const VectorSource& source, std::optional<AnyVectors>& loaded,
                    const HostMatrix<W>* applied) {
  HostVectors<W> vectors = loaded ? std::get<HostVectors<W>>(std::move(*loaded))
                                  : make_vectors(comm, source, applied, slot.layout, slot.columns);
  check_fit(step, slot.name, vectors.layout.global_size(), vectors.columns,
            slot.layout.global_size(), slot.counts);
  // Readers have checked the vectors that were loaded, but `manufactured` can overflow.
  if (const auto row = loaded ? std::nullopt : first_non_finite(comm, vectors)) {
    throw numerical_error("{} overflows in row {} (counting from 0)\n  scale the matrix down",
                          slot.name, *row);
  }
  if (vectors.layout == slot.layout) return vectors;
  return redistribute(comm, vectors, slot.layout);
}

}  // namespace

void check_fit(const Step& step, std::string_view name, GlobalIndex rows, int columns,
               GlobalIndex wanted, std::string_view counts) {
  if (columns == 0) throw bad_input("{} holds no vector", name);
  if (rows == wanted) return;
  throw bad_input("{} has {} rows, but {}{} has {} {}\n  {}", name, rows,
                  step.transpose == Transpose::no ? "" : "the transpose of ", name_of(step.matrix),
                  wanted, counts,
                  columns == wanted ? "transpose it: each vector is one column"
                                    : "give a vector of that length");
}

void check_guess_count(std::string_view name, int guesses, int inputs) {
  if (guesses == inputs) return;
  throw bad_input("{} has {} columns, but `rhs` has {}\n  give one guess for each", name, guesses,
                  inputs);
}

template <class W>
Problem<W> pose_problem(const Communicator& comm, const Step& step, Inputs inputs,
                        const std::optional<OperatorShape>& known) {
  Problem<W> problem;
  problem.as_read = std::get<MatrixPointer<W>>(std::move(inputs.matrix));
  problem.attached = std::move(inputs.attached);
  if (known && !is_manufactured(step.input) &&
      !(step.initial_guess && is_manufactured(*step.initial_guess))) {
    problem.frame = *known;
  } else {
    about(name_of(step.matrix), [&] { derive_operator<W>(comm, step, problem); });
  }
  const OperatorShape& a = problem.frame;

  const bool product = step.operation == Operation::spmv;
  const Slot input{name_of(step.input, input_key(step.operation)),
                   product ? a.column_layout : a.row_layout, product ? "columns" : "rows", 1};
  problem.input = fill(comm, step, input, step.input, inputs.input, problem.applied.get());
  if (step.null_vectors && !known) {
    const Slot null{name_of(*step.null_vectors, "nullspace"), a.column_layout, "columns", 1};
    problem.null_vectors =
        fill(comm, step, null, *step.null_vectors, inputs.null_vectors, problem.applied.get());
  }
  if (!step.initial_guess) return problem;

  const Slot guess{name_of(*step.initial_guess, "initial_guess"), a.column_layout, "columns",
                   problem.input.columns};
  problem.guess = fill(comm, step, guess, *step.initial_guess, inputs.guess, problem.applied.get());
  check_guess_count(guess.name, problem.guess->columns, guess.columns);
  return problem;
}

#define INSTANTIATE(W)                                                          \
  template Problem<W> pose_problem<W>(const Communicator&, const Step&, Inputs, \
                                      const std::optional<OperatorShape>&);
ECHELON_FOR_EACH_WIDE_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
