#pragma once

#include <span>

#include "solvers/preconditioners/schur/field_split.hpp"

// The blocks of a saddle point, and the sparse matrices that stand in for its Schur complement.
// All functions are collective.
namespace echelon::schur {

// The system as [A G; -B C], once its rows have been given signs under which the diagonals of A and
// of the Schur complement S = C + B A^-1 G are positive. D is the diagonal of A.
struct Blocks {
  Matrix a;
  Matrix g;
  Matrix b;
  Matrix c;
  std::array<std::vector<double>, 2> signs;  // of each field's rows
  std::vector<double> inverse_diagonal;      // D^-1
  std::vector<double> coupling;              // the diagonal of B D^-1 G
  // What the diagonal of S has in a row that only constrains the second field, as one for the mean
  // pressure does. It is zero in all others.
  std::vector<double> multipliers;
};

// Refuses a zero on A's diagonal as a numerical error.
template <class T>
Blocks blocks_of(const Communicator& comm, const HostMatrix<T>& matrix, const FieldSplit& split);

// C + scale diag(B D^-1 G). For an elliptic A, the second term is spectrally like the pressure's
// mass matrix over the viscosity.
Matrix diagonal_complement(const Communicator& comm, const Blocks& blocks, double scale);

// C + B W G, for a diagonal W.
Matrix product_complement(const Communicator& comm, const Blocks& blocks,
                          std::span<const double> weights);

// The inverse of a diagonal matrix like the mass term in A, which shows in the rows' sums.
std::vector<double> inverse_mass_term(const Communicator& comm, const Blocks& blocks);

// W N W, where N is the skew part of A, and W^-1 too if that stands for a mass term.
Matrix weighted_transport(const Communicator& comm, const Blocks& blocks,
                          std::span<const double> weights, bool with_mass);

// Whether C outweighs the rest of S in most rows, as in poroelasticity with long time steps.
bool is_mostly_second_block(const Communicator& comm, const Blocks& blocks);

}  // namespace echelon::schur
