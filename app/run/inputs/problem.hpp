#pragma once

#include <optional>

#include "app/run/inputs/inputs.hpp"
#include "engine/posed_matrix.hpp"

namespace echelon {

// A step's operator and vectors in double precision, with sizes and layouts that fit each other.
template <class W>
struct Problem : PosedMatrix<W> {
  HostVectors<W> input;
  std::optional<HostVectors<W>> guess;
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

// Refuses vectors of other than `wanted` rows. `counts` is what that number is of the operator.
void check_fit(const Step& step, std::string_view name, GlobalIndex rows, int columns,
               GlobalIndex wanted, std::string_view counts);
void check_guess_count(std::string_view name, int guesses, int inputs);

}  // namespace echelon
