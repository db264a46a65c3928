#pragma once

#include "solvers/direct/numeric/elimination.hpp"

namespace echelon {

// A message of the forward solve, which follows a stage. In the backward solve it goes the other
// way.
struct Hop {
  int peer;
  bool sends;
  Offset place;
  LocalIndex count;
};

// One rank's factor, and how a solve goes through it. Its array w starts with the right-hand sides
// of the fronts whose head it is, in their order, where the solve also leaves the answer.
struct SolvePlan {
  LocalFactor factor;
  std::vector<Hop> hops;
  Offset size = 0;  // of w
};

// A child's part in a solve.
struct Inflow {
  int tail;
  Offset place;
  int level;
  std::span<const LocalIndex> places;  // in the parent, before its pivoting
};

// Where a forward solve leaves a front.
struct Outflow {
  int tail;
  Offset place;
  int level;
};

// Adds a front that this rank shares. All ranks must add theirs in one common order, so that their
// hops meet. The right-hand side is one of the inflows.
Outflow add_front(SolvePlan& plan, int rank, int head, LocalIndex size,
                  const Eliminated& eliminated, std::span<const Inflow> inflows);

// Adds the fronts of a plan with no hops, as if they had been added one by one. Both arrays begin
// with the same `slots` right-hand sides. Returns how far its other places have moved.
Offset append_plan(SolvePlan& plan, const SolvePlan& more, Offset slots);

}  // namespace echelon
