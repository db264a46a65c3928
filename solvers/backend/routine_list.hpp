#pragma once

#include <cstdint>

#include "solvers/backend/one_of.hpp"
#include "solvers/backend/routines/bicgstab.hpp"
#include "solvers/backend/routines/cg.hpp"
#include "solvers/backend/routines/common.hpp"
#include "solvers/backend/routines/gmres.hpp"
#include "solvers/backend/routines/minres.hpp"
#include "solvers/backend/routines/norms.hpp"
#include "solvers/backend/routines/progress.hpp"
#include "solvers/backend/routines/refinement.hpp"
#include "solvers/backend/routines/smoothing.hpp"

// A routine is a small struct of pointers into back-end memory, with one body for host and device.
// It runs once for each of several independent tasks, which are usually the columns.
//   - A scalar routine has operator()(task).
//   - A map has bind(task), which returns the body for row i. A body writes only row i.
//     A body that adds many terms to `target` also offers them one by one, as term(g) for g below
//     `terms`, so that a CPU can take each across many rows.
//   - A reduction is a map whose body also adds to a Partial<sum_count>. Its sum s goes into
//     sums[task * sum_count + s], in the order that summation_order.hpp fixes.
namespace echelon {

template <class Routine>
concept MapRoutine = requires(const Routine& routine) {
  routine.bind(0);
};
template <class Routine>
concept ReductionRoutine = MapRoutine<Routine> && requires {
  Routine::sum_count;
};

// Every routine there is. Each back end instantiates its launchers for this list.
template <class T>
using AnyRoutine =
    OneOf<BeginIteration, RoundSums, Clear<T>, Add<T>, Copy<T>, ScaleRows<T>, Pack<T>, RealDot<T>,
          Dot<T>,
          // Norms and refinement
          SquareNorms<T>, Residual<T>, Weigh<T>, WeightedSquare<T>, PreciseResidual<T>,
          FindPeaks<T>, NullPieces<T>, NullTotals<T>, NullSubtract<T>,
          // Preconditioners
          ChebyshevFirst<T>, ChebyshevNext<T>, EndRows<T>, Blend<T>, Recast<double, float>,
          Recast<float, double>,
          // CG
          CgStart, CgStepLength, CgResidual<T>, CgConclude, CgAdvance<T>,
          // MINRES
          MinresStart, MinresAlpha<T>, MinresLanczos<T>, MinresRotate, MinresResidual<T>,
          MinresConclude, MinresAdvance<T>,
          // GMRES
          GmresStart<T>, GmresSelect, GmresProject<T>, GmresSubtract<T>, GmresRotate<T>,
          GmresExtend<T>, GmresKeep<T>, GmresSolve<T>,
          // BiCGStab
          BicgstabStart, BicgstabAlpha<T>, BicgstabHalfStep<T>, BicgstabSlope<T>, BicgstabOmega<T>,
          BicgstabResidual<T>, BicgstabConclude<T>, BicgstabAdvance<T>>;

struct Launch {
  LocalIndex rows = 0;   // unused by a scalar routine
  LocalIndex block = 1;  // the layout's block size, for a reduction
  int tasks = 1;
  // In back-end memory, or null. Task t is skipped where gate[t % gate_count] is 0.
  const std::int32_t* gate = nullptr;
  int gate_count = 1;

  ECHELON_INLINE bool is_open(int task) const {
    return gate == nullptr || gate[task % gate_count] != 0;
  }
};

}  // namespace echelon
