#pragma once

#include <vector>

#include "solvers/krylov/outcome.hpp"
#include "solvers/krylov/refinement.hpp"

namespace echelon {

// Runs a solve to its end: it enqueues batches of iterations, looks between them, and believes
// only true residuals. Columns advance together, and none affects another's bits. Every member is
// collective.
template <class T>
class Driver {
 public:
  Driver(Workspace<T>& workspace, System<T>& system, Ladder& ladder);

  SolveOutcome solve(RightHandSides<T> b, const HostVectors<T>* guess, SolveObserver& observer);
  SolveOutcome resume(RightHandSides<T> b, const SavedState& saved, SolveObserver& observer);
  HostVectors<T> solution() const { return refinement_.answer(exponents()); }
  HostVectors<T> left_out() { return refinement_.left_out(exponents()); }

 private:
  void load(RightHandSides<T> b);
  void begin(const HostVectors<T>* guess);
  void adopt_iterate(RightHandSides<T> b, const SavedState& saved, bool same_method);
  SolveOutcome run(SolveObserver& observer);
  bool iterate(SolveObserver& observer);
  void stop_slow_columns();
  void take_note(const Lookout::Sight& sight);
  void count_iteration();
  bool judge();
  void fall_back(const Gate& gate, std::vector<Norms>& residuals);
  void end_rounds(const Gate& gate, const std::vector<Norms>& residuals);
  void note_start(int c, bool from_zero);
  bool climb(SolveObserver& observer, const ColumnRecord& first);
  void check_for_underflow();

  Rules rules() const;
  std::vector<double> weighting() const;
  std::vector<int> exponents() const;
  template <class Test>
  Gate columns_where(Test test) const;
  void upload_progress();
  void open_unfinished();
  bool running() const;
  StateList state_list(const StateNumbers& numbers, bool of_method);
  void load_state(const SavedState& saved, bool of_method);
  SolveState state();

  Workspace<T>& w_;
  System<T>& system_;
  Ladder& ladder_;
  Refinement<T> refinement_;
  std::vector<ColumnRecord> columns_;
  bool from_zero_ = false;  // x is 0, and not yet judged
  std::int64_t bytes_moved_ = 0;
};

}  // namespace echelon
