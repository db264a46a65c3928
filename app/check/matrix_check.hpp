#pragma once

#include <optional>
#include <variant>

#include "app/check/outline.hpp"
#include "app/run/inputs/inputs.hpp"
#include "io/formats/hdf5/survey.hpp"

// Checking a step's matrix, in bounded memory.
namespace echelon {

// The most that each rank of a check holds of one input, as Survey::weight counts it.
constexpr Offset held_per_rank = 10'000'000;

// A matrix that was read, or only looked at because it is too large to hold.
struct ExaminedMatrix {
  MatrixShape shape;
  bool complex = false;
  Arrival arrival = Arrival::by_rows;
  std::variant<SharedMatrix, TriangleSurvey> content;
};

// Refuses what a run could not read. Collective.
ExaminedMatrix examine_matrix(const Communicator& comm, const MatrixSource& source, Log& log);

// Refuses a matrix that does not suit the step, and adds what it learns to the outline. Collective.
void check_operator(const Communicator& comm, const Step& step, Precision precision,
                    const ExaminedMatrix& matrix, StepOutline& outline);

}  // namespace echelon
