#pragma once

#include "solvers/krylov/outcome.hpp"
#include "solvers/preconditioners/multigrid/coarsening.hpp"
#include "solvers/preconditioners/multigrid/cycle.hpp"
#include "solvers/preconditioners/multigrid/drift.hpp"
#include "solvers/settings/solver_options.hpp"

namespace echelon::multigrid {

// What all levels have in common.
struct Plan {
  Device& device;
  MultigridOptions options;
  int columns;
  bool expects_updates;
  bool symmetric = false;         // with a diagonal of one sign
  bool negative = false;          // that sign
  bool single = false;            // the cycle is in single precision, though the solver is not
  double scale = 1;               // the cycle holds this multiple of each level's matrix
  std::vector<LevelSize> levels;  // so far
  bool recoarsened = false;       // an update has coarsened some level afresh
  bool indefinite = false;        // as the diagonal of some level has shown
  // The finest level's product in double precision, during a set-up or an update. It may be null.
  const MatrixOperator<double>* unrounded = nullptr;
};

// How a level was reached.
struct Descent {
  std::int64_t visits = 1;  // to the level above, in one cycle
  bool smoothed = true;
};

// The cycle from one level down. T is float or double, and every member is collective.
template <class T>
class Level final : public Forwarding<T> {
 public:
  // `product` is the level's own, if there is one already.
  Level(Plan& plan, const Matrix& a, Couplings couplings, const Unknowns& unknowns,
        Operator<T>* product, Descent descent);

  // An update, in two parts, for a plan that expects one. The second keeps the prolongator and
  // the next level's pattern, and is false, with nothing changed, if they have gone stale.
  const Couplings& measure(const Communicator& comm, const Matrix& a);
  bool refill(Plan& plan, const Matrix& a);

 private:
  // What only updates need.
  struct Analysis {
    Couplings couplings;
    CoarsenedRows coarsened;
    HostMatrix<T>
        rounded;  // the matrix of the level's own product in single precision, if it had one
    std::optional<Coarsening> next;
    Descent to_next;
  };

  Operator<T>& target() const override { return *whole_; }
  void make_cycle(Plan& plan, const Matrix& a, Couplings couplings, const Unknowns& unknowns,
                  Operator<T>* product, Descent descent);
  void weigh_smoother(const Plan& plan, const Matrix& a, const Couplings& couplings,
                      typename LevelCycle<T>::Parts& parts);

  OperatorPointer<T> whole_;
  LevelCycle<T>* cycle_ = nullptr;  // `whole_`, unless that is a direct solve
  Level* below_ = nullptr;          // within the cycle's correction
  double highest_ = 0;              // a bound on the eigenvalues of D^-1 A
  bool minds_slivers_ = false;
  std::unique_ptr<Analysis> analysis_;
};

// `out` (`middle` (`in` x)), where the middle one works under `layout`. Collective.
template <class T>
OperatorPointer<T> between(const Plan& plan, OperatorPointer<T> in, OperatorPointer<T> middle,
                           OperatorPointer<T> out, const Layout& layout);

}  // namespace echelon::multigrid
