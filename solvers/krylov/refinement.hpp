#pragma once

#include <optional>

#include "solvers/krylov/method.hpp"
#include "solvers/krylov/rounds.hpp"
#include "solvers/krylov/workspace.hpp"
#include "solvers/system/system.hpp"

namespace echelon {

// 1 for each column that something is done to.
using Gate = std::vector<std::int32_t>;

// The vectors of iterative refinement. The answer is a base plus the workspace's x, and a round
// solves A x = rhs, the residual of the base. In a first round the base is 0 and rhs is b, and a
// solve that needs no other never allocates them. Members are collective, and all but `load`
// measure under the gauges that the workspace's progress holds.
template <class T>
class Refinement {
 public:
  Refinement(Workspace<T>& workspace, System<T>& system);

  // Takes b, scaled into range, and gives each column its exponent, gauge and norms.
  void load(RightHandSides<T> b, std::vector<ColumnRecord>& columns);
  // Sets x, or clears it if `guess` is null or the column has finished.
  void set_guess(const HostVectors<T>* guess, const std::vector<ColumnRecord>& columns);

  // These two leave the round's residual in the workspace's r.
  std::vector<Norms> residuals(View<const T> x, const Gate& gate);
  void residuals_of_zero(const Gate& gate);

  // Adds x to the base and clears it. Returns the peaks of both for each column.
  std::vector<Peaks> fold(const Gate& gate);
  void clear_base(const Gate& gate);
  // Makes rhs from the base, in extended precision.
  std::vector<Standing> restate(const Gate& gate, const std::vector<ColumnRecord>& columns);
  // Rounds the answers as scaling them back will, and tells which of them that changed.
  Gate round_for_output(const std::vector<ColumnRecord>& columns);

  // One iterate a column, for a round that then falls short. `take_kept` gives 0 if none was kept.
  void keep(int column);
  void take_kept(int column, bool was_kept);
  void take_best(int column) { copy_column(w_.best, w_.x, column); }

  HostVectors<T> answer(std::span<const int> exponents) const;
  HostVectors<T> left_out(std::span<const int> exponents);

  // The vectors that columns with these records need in order to go on.
  void list_state(StateList& state, bool with_base, bool with_kept);

 private:
  Vectors<T>& made(std::optional<Vectors<T>>& vectors);
  Vectors<T>& own_rhs();
  View<const T> rhs() const { return rhs_ ? *rhs_ : w_.b; }
  View<const Wide<T>> exact_b() const;
  std::vector<Norms> norms(View<const T> v, const Weight* weights);
  std::vector<Norms> combined_norms();
  std::vector<Norms> project_rhs();
  void copy_column(const Vectors<T>& from, Vectors<T>& to, int column);

  Workspace<T>& w_;
  System<T>& system_;
  Sums squares_;
  std::optional<Vectors<Wide<T>>> unrounded_b_;  // in single precision
  std::optional<Vectors<T>> base_;
  std::optional<Vectors<T>> rhs_;
  std::optional<Vectors<T>> kept_;
  Buffer<Peaks> peaks_;
};

}  // namespace echelon
