#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "solvers/sparse/host_matrix.hpp"

// Matrices of the form [A G; B C], with the two fields in any interleaving. C is zero, or has a
// diagonal of the other sign than A's. All functions are collective.
namespace echelon {

// What A looks like.
enum class FirstBlock {
  elliptic,    // its rows sum to nothing: Stokes flow, mixed elasticity
  mass_like,   // it is close to its diagonal: mixed Darcy flow
  both,        // the sum of the two: unsteady Stokes flow, Brinkman flow
  convective,  // it is far from symmetric: Oseen flow
};

struct SaddlePoint {
  GlobalIndex first_rows = 0;
  GlobalIndex second_rows = 0;
  FirstBlock first_block = FirstBlock::elliptic;
  bool has_mass_term = false;  // which a convective one may have too
  // Whether B constrains the first field all over, as a divergence does, which `schur` assumes by
  // default. It does not in optimisation, in circuits, or with multipliers on a boundary.
  bool suits_schur = false;
};

// Nothing for a complex matrix, or if a sample of the rows shows no second field.
template <class T>
std::optional<SaddlePoint> find_saddle_point(const Communicator& comm, const HostMatrix<T>& matrix);

// 0 or 1 for each of this rank's rows. A row with nothing beside its diagonal is in the first
// field. T is real, here and below.
template <class T>
std::vector<std::uint8_t> find_fields(const Communicator& comm, const HostMatrix<T>& matrix);

template <class T>
SaddlePoint examine_saddle_point(const Communicator& comm, const HostMatrix<T>& matrix,
                                 std::span<const std::uint8_t> fields);

}  // namespace echelon
