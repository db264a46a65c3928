#pragma once

#include "base/threads.hpp"
#include "solvers/backend/local_factor.hpp"

// The solves with a LocalFactor, cut into pieces for threads. They take branches by themselves, and
// share each large panel above those.
namespace echelon::sweeps {

// A range of tasks, or of a panel's rows or pivots.
struct Piece {
  enum Kind { forward_tasks, backward_tasks, forward_rows, backward_sums };

  Kind kind;
  LocalIndex first;
  LocalIndex end;
  const FactorPanel* panel = nullptr;
};

template <class T>
struct Sweep;
template <class T>
using Kernel = void (*)(const Sweep<T>&, const Piece&);

template <class T>
struct Sweep {
  Kernel<T> kernel;
  const LocalFactor& factor;
  View<T> w;
  int columns;
  bool has_threads;

  Offset steps_of(const FactorPanel& panel) const {
    return Offset{panel.pivots} * panel.below * columns;
  }
  bool shares(const FactorPanel& panel) const {
    return has_threads && steps_of(panel) >= 2 * least_steps_of_part;
  }
};

// Runs the kernel on parts of all a panel's rows or pivots.
template <class T>
[[gnu::noinline]] void share_panel(const Sweep<T>& sweep, const Piece& whole);

// Threads need `dot_lanes` spare entries after each stretch of w.
template <class T>
std::unique_ptr<LocalFronts<T>> make_threaded_fronts(Kernel<T> kernel,
                                                     std::shared_ptr<const LocalFactor> factor,
                                                     int columns);

}  // namespace echelon::sweeps
