#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "base/log.hpp"
#include "engine/placement/guidance.hpp"
#include "engine/report/step_report.hpp"
#include "options/settings/case.hpp"
#include "solvers/sparse/shared_matrix.hpp"

// Turning what a case names into matrices and vectors.
namespace echelon {

// Vectors in the run's own scalar type.
using AnyResult = std::variant<HostVectors<float>, HostVectors<double>, HostVectors<Complex32>,
                               HostVectors<Complex64>>;

// A step's matrix, and those of its vectors that come from a file, a list or the step before. They
// are in double precision.
struct Inputs {
  SharedMatrix matrix;
  std::optional<AnyVectors> input;
  std::optional<AnyVectors> guess;
  std::optional<AnyVectors> null_vectors;
  Attached attached;
};

// Nothing for vectors that a rule describes. `previous` is the result of the step before, and may
// be null unless the source names it. Collective.
std::optional<AnyVectors> load_source(const Communicator& comm, const VectorSource& source,
                                      const AnyResult* previous, Log& log);
// The step's vectors, without its matrix. Collective.
Inputs load_vectors(const Communicator& comm, const Step& step, const AnyResult* previous,
                    Log& log);
// Collective.
SharedMatrix load_matrix(const Communicator& comm, const MatrixSource& source, Log& log);
// Collective.
MatrixShape shape_of(const Communicator& comm, const SharedMatrix& matrix);
// The side that has all the nonzeros beside the diagonal, if there is one. Collective.
std::optional<Triangle> lone_triangle(const Communicator& comm, const SharedMatrix& matrix);
// A file with such a side may be half of a symmetric matrix, unless the step says what it is.
void note_lone_triangle(const Step& step, std::optional<Triangle> side, Log& log);
// Makes all inputs complex if one is, or if that is asked. Collective.
void match_fields(const Communicator& comm, Inputs& inputs, bool complex = false);

// How many vectors the step works on.
int column_count(const Step& step, const Inputs& inputs);

// Vectors that a rule describes, under this layout. `columns` copies of a named one are made, and
// `manufactured` multiplies by `applied`, which may be null for the others. Collective.
template <class W>
HostVectors<W> make_vectors(const Communicator& comm, const VectorSource& source,
                            const HostMatrix<W>* applied, const Layout& layout, int columns);

// For messages: the file's name, or else what stands for it.
std::string name_of(const MatrixSource& source);
std::string name_of(const VectorSource& source, std::string_view key);

}  // namespace echelon
