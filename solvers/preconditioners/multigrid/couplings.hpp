#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "comm/halo_plan.hpp"
#include "solvers/preconditioners/multigrid/row_sums.hpp"

namespace echelon::multigrid {

// The eigenvalues of D^-1 A are at most this large, with D as Couplings has it.
constexpr double eigenvalue_ceiling = 2;

// What one pass over a square matrix tells of how its rows are tied together.
struct Couplings {
  // A coupling is strong from `threshold` times the largest around it, or from the size of the
  // entries of the wrong sign there, which cancel as much. Collective.
  Couplings(const Communicator& comm, const Matrix& a, double threshold);
  // For new values in the same pattern. Collective.
  void measure(const Communicator& comm, const Matrix& a, double threshold);

  // Positive for an entry whose sign is not its diagonal's, as in diffusion.
  double pull(LocalIndex row, double value) const { return inverse[row] < 0 ? value : -value; }
  bool is_strong(LocalIndex row, LocalIndex column, double value) const {
    return pull(row, value) > bar[row] * bar[column];
  }

  HaloPlan halo;
  // A longer row is a hub. No coupling to it is strong, and it starts an aggregate of its own.
  Offset hub_length;
  // D^-1, where D is the diagonal, raised where need be to half its row's 1-norm. It is 0 where
  // the diagonal is.
  HostArray<double> inverse;
  HostArray<double> bar;  // for own columns and ghosts: the root of the least strong pull
  HostArray<std::uint8_t> dominated;  // rows so near diagonal that smoothing alone solves them
  // Over all ranks.
  double smallest_diagonal;
  double largest_diagonal;
  // The same without the dominated rows, unless all are.
  double smallest_tied_diagonal;
  double largest_tied_diagonal;
  double largest_push;  // of the entries of the wrong sign, over their diagonal entries
  bool has_positive_diagonal;
  bool has_negative_diagonal;
  bool finite;

 private:
  using Extremes = std::array<double, 7>;  // all as maxima
  Extremes measure_rows(const Matrix& a, double threshold, LocalIndex first, LocalIndex end);
};

// The plan that sends a value for each ghost back to its owner, who gets one for each export.
HaloPlan reversed(const HaloPlan& plan);

// Fills the entries after a rank's own with its ghosts' values. Collective.
template <class Array>
void update_ghosts(const Communicator& comm, const HaloPlan& plan, Array& values) {
  std::ranges::copy(fetch_ghosts(comm, plan, values.data()), values.end() - plan.ghost_count);
}

}  // namespace echelon::multigrid
