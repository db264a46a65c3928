#pragma once

#include "solvers/system/scales.hpp"

namespace echelon {

// A sum that should vanish does so within this many times the sizes that its terms could have.
constexpr double null_tolerance = 8 * 0x1p-52;

// Disjoint sets of columns such that the matrix annihilates a constant on each, up to rounding:
// connected components, as of a Neumann problem, and parts of the block with a zero diagonal, as of
// a pressure.
struct ConstantSets {
  struct Set {
    std::int64_t size;
    bool zero_diagonal;
  };

  std::vector<Set> sets;           // the same on every rank
  std::vector<LocalIndex> set_of;  // for this rank's columns, or -1; empty if there is no set
  bool complete = true;            // false if there are more than could be kept
};

constexpr std::size_t most_constant_sets = 65536;

// Collective.
template <class W>
ConstantSets constant_sets(const Communicator& comm, const HostMatrix<W>& matrix,
                           const Scales& scales);

// A body that is only weakly held is a connected component whose rows all nearly sum to zero, and a
// constant on it is a slow mode. This is the least 2-norm of such a body's row sums, each over its
// row's size, or 0 if there is none. Collective.
template <class W>
double weakest_hold(const Communicator& comm, const HostMatrix<W>& matrix, const Scales& scales);

// Whether a quick look shows that there is no such set and no weakly held body. Collective.
template <class W>
bool is_firmly_held(const Communicator& comm, const HostMatrix<W>& matrix, const Scales& scales);

}  // namespace echelon
