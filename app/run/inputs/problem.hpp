#pragma once

#include <optional>

#include "app/run/inputs/inputs.hpp"

namespace echelon {

// The shape of the operator that a step applies.
struct OperatorShape {
  Layout row_layout;
  Layout column_layout;
  std::optional<Triangle> side;  // for trisolve
};

// A step's operator and vectors in double precision, with sizes and layouts that fit each other.
template <class W>
struct Problem {
  MatrixPointer<W> as_read;
  MatrixPointer<W> applied;  // that matrix, its triangle or its transpose
  OperatorShape frame;
  HostVectors<W> input;
  std::optional<HostVectors<W>> guess;
  std::optional<std::uint64_t> seal;  // of `as_read`, if that has since moved to another layout
  std::shared_ptr<const HostVectors<double>> near_nullspace;
  std::optional<HostVectors<W>> null_vectors;
  std::optional<HostVectors<W>> left_out;  // of the input, by a solve that projects
};

// Refuses a matrix or a vector that does not suit the operation. With the frame of an operator that
// is already set up, `applied` is made only if a vector needs it. Collective.
template <class W>
Problem<W> pose_problem(const Communicator& comm, const Step& step, Inputs inputs,
                        const std::optional<OperatorShape>& known);

inline bool is_manufactured(const VectorSource& source) {
  const auto* name = std::get_if<NamedVector>(&source);
  return name != nullptr && *name == NamedVector::manufactured;
}

// The side of the matrix as it is stored, before any transposing.
std::optional<Triangle> stored_side(const Step& step, const OperatorShape& frame);

// Refuses vectors of other than `wanted` rows. `counts` is what that number is of the operator.
void check_fit(const Step& step, std::string_view name, GlobalIndex rows, int columns,
               GlobalIndex wanted, std::string_view counts);
void check_guess_count(std::string_view name, int guesses, int inputs);

// Runs work whose complaints are about one input, and puts that input's name in front of them.
template <class Work>
auto about(const std::string& name, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    const bool its_fault =
        error.code() == ExitCode::bad_input || error.code() == ExitCode::numerical;
    throw its_fault ? error.at(name) : error;
  }
}

}  // namespace echelon
