#pragma once

#include <cstdint>

#include "solvers/sparse/scalar.hpp"

namespace echelon {

// Why a column is not iterating. Checkpoints store these numbers, so they never change.
enum class Stop : std::int32_t {
  running = 0,
  // Set on the back end, and then judged by the driver against the true residual.
  small_residual = 1,
  end_of_cycle = 2,
  limit = 3,
  indefinite_matrix = 4,
  indefinite_preconditioner = 5,
  breakdown = 6,
  not_finite = 7,
  // Set by the driver.
  converged = 8,
  stagnation = 9,
  too_slow = 10,  // `auto` has something better to try
  below_rounding = 11,
  ill_conditioned = 12,
  inconsistent = 13,
};

// How one column's residual r is measured. The plain norm is |plain r|, and the weighted norm is
// |weighted W r|, where W holds the rows' weights. The two factors keep the squares in range.
struct Gauge {
  double plain;
  double weighted;
  double plain_share;  // the weighted norm's target over the plain norm's

  // One number that meets the weighted target when both norms meet theirs.
  ECHELON_INLINE double joined(double plain_norm, double weighted_norm) const {
    return weighted_norm < plain_share * plain_norm ? plain_share * plain_norm : weighted_norm;
  }
};

// Where one column of a solve stands. Residuals are joined norms.
struct Progress {
  std::int64_t iteration;
  std::int64_t pause_at;
  std::int64_t limit;
  Gauge gauge;
  double target;
  double residual;        // of the current iterate, as far as the method knows
  double plain;           // its plain norm
  double saved_residual;  // of the iterate kept as the best
  // The column pauses after every `patience` iterations in which its residual has not fallen
  // tenfold from the mark. 0 turns that off.
  std::int64_t patience;
  std::int64_t mark_iteration;
  double mark_residual;
  Stop stop;
  std::int32_t continues;  // the method is started where it has just stopped

  ECHELON_INLINE bool steps() const { return stop == Stop::running && iteration < pause_at; }
  ECHELON_INLINE std::int64_t stall() const { return iteration - mark_iteration; }
  ECHELON_INLINE bool is_out_of_patience() const {
    return patience > 0 && stall() > 0 && stall() % patience == 0;
  }
};

// The back-end memory through which routines steer a solve. Each array has one entry a column.
struct Control {
  // The driver looks at least this often.
  static constexpr int history_length = 64;

  Progress* progress;
  std::int32_t* stepping;  // the gate of a method's routines
  std::int32_t* saving;    // the gate of the copy that keeps the best iterate
  double* history;         // a ring of history_length plain norms for each column

  // Ends the column's iteration here.
  ECHELON_INLINE void halt(int c, Stop why) const {
    progress[c].stop = why;
    stepping[c] = 0;
  }

  // Counts an iteration that reaches this residual. Its remaining routines still run.
  ECHELON_INLINE void record(int c, double plain, double residual) const {
    Progress& now = progress[c];
    now.residual = residual;
    now.plain = plain;
    history[c * history_length + ++now.iteration % history_length] = plain;
    if (!std::isfinite(residual)) {
      now.stop = Stop::not_finite;
    } else if (residual <= now.target) {
      now.stop = Stop::small_residual;
    } else if (now.iteration >= now.limit) {
      now.stop = Stop::limit;
    } else if (10 * residual <= now.mark_residual) {
      now.mark_iteration = now.iteration;
      now.mark_residual = residual;
    } else if (now.iteration == 1 && residual > now.mark_residual) {
      // A smooth load leaves a far larger residual at first, however good the step.
      now.mark_residual = residual;
    } else if (now.is_out_of_patience()) {
      now.pause_at = now.iteration;
    }
  }

  // The same from the squares of both norms, for a method that is about to change x. Copying only
  // when the residual turns upwards keeps the best iterate at almost no cost.
  ECHELON_INLINE void record_before_update(int c, const double* squares) const {
    Progress& now = progress[c];
    const double plain = std::sqrt(squares[0]);
    const double residual = now.gauge.joined(plain, std::sqrt(squares[1]));
    saving[c] = now.residual < now.saved_residual && !(residual < now.residual) ? 1 : 0;
    if (saving[c] != 0) now.saved_residual = now.residual;
    record(c, plain, residual);
  }
};

// Opens the gate of each column that has neither stopped nor paused.
struct BeginIteration {
  Control control;

  ECHELON_INLINE void operator()(int c) const {
    control.stepping[c] = control.progress[c].steps() ? 1 : 0;
    control.saving[c] = 0;
  }
};

}  // namespace echelon
