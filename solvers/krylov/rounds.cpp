#include "solvers/krylov/rounds.hpp"

#include <algorithm>

namespace echelon {
namespace {

// A round has stagnated when this many restarts in a row fail to cut the true residual to this
// fraction of its last milestone.
constexpr int most_idle_restarts = 5;
constexpr double useful_reduction = 0.99;
constexpr int most_idle_rounds = 2;
// A correction that cuts its residual by this factor is the error, to about one digit.
constexpr double measuring_fall = 1e-2;
// Where the error has been this many times the residual, slow modes may take longer to show.
constexpr double suspect_amplification = 1e3;
constexpr double suspect_fall = 1e-4;
// The floor is a bound. What rounding really leaves is seldom below this share of it.
constexpr double least_share_of_floor = 1.0 / 256;
// A round of no more iterations is worth repeating on the chance of an exact answer.
constexpr std::int64_t short_round = 3;
// A stiff region's slow mode shows in the residual at about the reciprocal of the contrast. Up to
// this many binary places, the usual depth finds it.
constexpr int harmless_contrast = 13;
// With weights that differ by more, the plain norm of an early iterate may be far above |b|.
constexpr int widest_steering_spread = 10;
// A direct solve that cuts the residual by less is worth speeding up with GMRES.
constexpr double least_direct_fall = 0.1;
// The rounding of all rows gathers in those of null pivots, where it may be this far over the
// floor.
constexpr double gathered_rounding = 1e3;
constexpr double most_singular_floor = 1e-4;  // relative to b
// Without a coarse level, CG often dwells on a plateau and then speeds up, so a stall foretells at
// most so many more.
constexpr double plateau_digits = 3;

// From the exponents, since the last bit of a logarithm may differ between machines.
double digits_between(double high, double low) {
  return high > 0 && low > 0 && high < unknown_size ? 0.3 * (std::ilogb(high) - std::ilogb(low))
                                                    : 0;
}

// What one round can be asked to gain on the residual that it starts from.
double deepest_correction(const Rules& rules) { return rules.single ? 1e-4 : 1e-8; }
double deepest_round(const Rules& rules) {
  // CG loses nothing by a pause, at which the floor becomes known.
  if (rules.options.method == MethodKind::cg) return rules.single ? 1e-5 : 1e-10;
  return 4 * rules.epsilon();
}

// The weighted residual from which corrections measure the error.
double measuring_level(const ColumnRecord& column, const Rules& rules) {
  double level = column.tolerance;
  if (rules.options.tolerance_given) {
    level = std::min(level, rules.options.accuracy.value_or(1) * measuring_fall);
  }
  return std::max(level, deepest_correction(rules)) * column.b.weighted;
}

double correction_target(const ColumnRecord& column, const Rules& rules) {
  const double now = column.standing.residual.weighted;
  double depth = measuring_level(column, rules) * measuring_fall;
  depth *= std::min(std::ldexp(1.0, harmless_contrast - rules.system.contrast),
                    rules.options.thorough && !rules.single ? 1e-4 : 1);
  if (column.amplification > 0) {
    const double accuracy =
        std::min(rules.options.accuracy.value_or(1), usual_accuracy(rules.single));
    depth = std::min(depth, accuracy / 10 / column.amplification);
  }
  // Factors with fill resolve slow modes at once. On a singular matrix, going deeper with them
  // would only chase the rounding of b along the null space.
  const PreconditionerOptions& m = rules.options.preconditioner;
  const bool is_exact = m.kind == PreconditionerKind::direct && !m.direct.mixed_precision;
  const bool resolves_slow_modes =
      (has_fill(m.kind) || is_exact) && !rules.options.foreign_preconditioner;
  const bool suspect =
      !resolves_slow_modes && column.amplification * column.b.weighted > suspect_amplification;
  const double fall = suspect ? suspect_fall : measuring_fall;
  return std::max(std::min(now * fall, depth), now * deepest_correction(rules));
}

// One norm's target in a round that knows its floor.
double target_in(double Norms::*norm, const ColumnRecord& column, const Rules& rules) {
  const Standing& standing = column.standing;
  const double now = standing.residual.*norm;
  double wanted = column.tolerance * column.b.*norm;
  if (!rules.system.leaves_out) {
    const double null_part = standing.null_part.*norm;
    wanted = null_part < wanted ? wanted - null_part : now * measuring_fall;
  }
  return std::max({0.8 * wanted, std::min(standing.floor.*norm * least_share_of_floor, now / 4),
                   now * deepest_round(rules)});
}

bool passes_in(double Norms::*norm, bool floor_is_enough, const ColumnRecord& column,
               const Rules& rules) {
  const Standing& standing = column.standing;
  const double size =
      standing.residual.*norm + (rules.system.leaves_out ? 0 : standing.null_part.*norm);
  return size <= column.tolerance * column.b.*norm ||
         (floor_is_enough && size <= standing.floor.*norm);
}

bool is_near_floor(double Norms::*norm, const Standing& standing) {
  return standing.residual.*norm <= 4 * standing.floor.*norm;
}

bool has_large_null_part(const ColumnRecord& column, const Rules& rules) {
  const Standing& standing = column.standing;
  const auto is_large = [&](double Norms::*norm) {
    const double share = std::max(column.tolerance, 16 * rules.epsilon());
    return standing.null_part.*norm > std::max(share * column.b.*norm, standing.floor.*norm);
  };
  return !rules.system.leaves_out && (is_large(&Norms::plain) || is_large(&Norms::weighted));
}

// Under a singular factor, a residual that a correction has left alone is outside the range.
bool is_beyond_factor(const ColumnRecord& column, const Standing& then, double change,
                      const Rules& rules) {
  const Standing& now = column.standing;
  const auto stays = [&](double Norms::*norm) {
    return now.residual.*norm >
           std::max({column.tolerance * column.b.*norm, gathered_rounding * now.floor.*norm,
                     then.residual.*norm / 2});
  };
  return rules.options.singular_factor && column.round > 1 && change <= measuring_fall &&
         (stays(&Norms::plain) || stays(&Norms::weighted));
}

bool is_accurate(const ColumnRecord& column, const Rules& rules) {
  return !rules.options.accuracy || column.estimate <= *rules.options.accuracy;
}

// A correction measures the error of the answer before it, so it overstates that of the answer
// after it, unless a slow mode hides in the residual that is left.
void update_estimate(ColumnRecord& column, const RoundEnd& end, const Rules& rules) {
  const double before = column.standing.residual.weighted;
  if (column.round > 0 && before > 0) {
    column.amplification = std::max(column.amplification, end.change / before);
    if (end.change > 0) column.last_change = end.change;
  }
  if (const double response = rules.system.constant_response * end.largest; response > 0) {
    column.amplification =
        std::max(column.amplification, 1 / (response * column.progress.gauge.weighted));
  }
  // On a singular matrix, the rounding of b is a residual that no correction removes.
  const bool went_far =
      column.joined(end.left) <= 2 * column.progress.target ||
      end.left.weighted <= std::min(2 * measuring_fall * before, end.standing.floor.weighted);
  const bool measured =
      (column.measuring && went_far && end.left.weighted <= measuring_level(column, rules)) ||
      (rules.options.singular_factor && column.round > 0);
  if (end.standing.residual.plain == 0 && end.standing.residual.weighted == 0) {
    column.estimate = 0;
  } else if (measured) {
    column.estimate = std::max(end.change, column.amplification * end.left.weighted);
  } else {
    column.estimate += end.change;
  }
  column.estimate = std::max(column.estimate, rules.epsilon() / 2);
}

bool is_ordinary_end(Stop stop) {
  return stop == Stop::small_residual || stop == Stop::end_of_cycle;
}

// `before` is the column as its round left it, and `column` has the new standing and estimate.
Stop verdict_on_round(ColumnRecord& column, const ColumnRecord& before, double change,
                      const Rules& rules) {
  const Standing& now = column.standing;
  const Standing& then = before.standing;
  const Progress& progress = column.progress;
  if (progress.stop == Stop::inconsistent) return progress.stop;
  if (!std::isfinite(now.residual.plain) || !std::isfinite(now.residual.weighted)) {
    return Stop::not_finite;
  }
  const bool passes = residual_passes(column, rules);
  // An answer that is huge along the null space has a floor that would excuse any residual.
  if (rules.options.singular_factor &&
      now.floor.weighted > most_singular_floor * column.b.weighted) {
    return Stop::stagnation;
  }
  if (passes && is_accurate(column, rules)) return Stop::converged;

  const bool at_floor = is_near_floor(&Norms::weighted, now);
  if (has_large_null_part(column, rules)) {
    // Otherwise that part would have fallen with the rest of the residual.
    const bool stays = before.round > 0 && 2 * now.null_part.plain > then.null_part.plain &&
                       (at_floor || 10 * now.residual.weighted < then.residual.weighted);
    if (stays || now.residual.plain == 0) return Stop::inconsistent;
  }
  if (is_beyond_factor(column, then, change, rules)) return Stop::inconsistent;
  if (progress.iteration >= progress.limit) return Stop::limit;
  // Near the floor, a method can fail for no fault of its own.
  if (!is_ordinary_end(progress.stop) && (before.measuring || !at_floor)) {
    return passes ? Stop::ill_conditioned : progress.stop;
  }

  const bool floor_blocks = !rules.options.excuses_rounding() &&
                            is_near_floor(&Norms::plain, now) &&
                            !passes_in(&Norms::plain, false, column, rules);
  if (floor_blocks && progress.iteration - before.round_start > short_round &&
      column.tolerance * column.b.plain < now.floor.plain * least_share_of_floor) {
    return Stop::below_rounding;
  }
  const bool shrinks = !is_accurate(before, rules) && 2 * change < column.least_change;
  const bool gains = before.round == 0 || 2 * now.residual.weighted < then.residual.weighted ||
                     (!passes && 2 * now.residual.plain < then.residual.plain) || shrinks;
  if (before.round > 0) column.least_change = std::min(column.least_change, change);
  column.idle_rounds = gains ? 0 : column.idle_rounds + 1;
  if (floor_blocks && !gains) return Stop::below_rounding;
  if (column.idle_rounds < most_idle_rounds) return Stop::running;
  return passes ? Stop::ill_conditioned : Stop::stagnation;
}

void aim_target(ColumnRecord& column, const Rules& rules) {
  Progress& progress = column.progress;
  const Standing& standing = column.standing;
  const double even_share = column.b.weighted / column.b.plain;
  const bool estimates = rules.options.accuracy.has_value();
  column.measuring =
      estimates && column.round > 0 &&
      (standing.residual.weighted * measuring_fall <= measuring_level(column, rules) ||
       is_near_floor(&Norms::weighted, standing));
  if (estimates && !column.measuring) {
    progress.target = measuring_level(column, rules);
    progress.gauge.plain_share =
        rules.system.weight_spread <= widest_steering_spread ? even_share : 0;
  } else if (column.round == 0) {
    progress.target = std::max(column.tolerance, deepest_round(rules)) * column.b.weighted;
    progress.gauge.plain_share = even_share;
  } else {
    progress.target = target_in(&Norms::weighted, column, rules);
    if (estimates) progress.target = std::min(progress.target, correction_target(column, rules));
    const double plain = target_in(&Norms::plain, column, rules);
    progress.gauge.plain_share = plain > 0 ? progress.target / plain : 0;
  }
}

}  // namespace

void aim(ColumnRecord& column, const Rules& rules) {
  aim_target(column, rules);
  column.finished = false;
  column.round_start = column.progress.iteration;
  column.milestone_residual = column.kept_residual = unknown_size;
  column.idle_restarts = 0;
  column.has_kept = false;
  Progress& progress = column.progress;
  progress.stop = Stop::end_of_cycle;
  progress.continues = 0;
  progress.residual = progress.saved_residual = progress.mark_residual = unknown_size;
}

bool has_nothing_to_solve(ColumnRecord& column, const Rules& rules) {
  const Norms rest = column.standing.residual;
  const double share =
      rules.system.leaves_out ? std::min(column.tolerance, 4 * rules.epsilon()) : 0;
  if (column.b.plain > 0 && (!rules.system.leaves_out || rest.plain > share * column.b.plain ||
                             rest.weighted > share * column.b.weighted)) {
    return false;
  }
  column.finished = true;
  column.progress.stop = Stop::converged;
  column.history.resize(column.progress.iteration + 1, column.relative(rest.plain));
  if (rules.options.accuracy) column.estimate = 0;
  return true;
}

bool is_inconsistent(const ColumnRecord& column, const Rules& rules) {
  return rules.system.range == RangeKnown::orthogonal && has_large_null_part(column, rules);
}

void set_residual(ColumnRecord& column, Norms residual) {
  Progress& progress = column.progress;
  progress.residual = column.joined(residual);
  progress.plain = residual.plain;
  if (progress.mark_residual < unknown_size) return;
  progress.mark_iteration = progress.iteration;
  progress.mark_residual = progress.residual;
}

CycleVerdict judge_cycle(ColumnRecord& column, Norms residual, const Rules& rules) {
  Progress& progress = column.progress;
  const double claimed = progress.residual;
  set_residual(column, residual);
  column.history.resize(progress.iteration);
  column.history.push_back(column.relative(residual.plain));
  const auto end_with = [&](Stop stop) {
    progress.stop = stop;
    return is_ordinary_end(stop) ? CycleVerdict::end_round : CycleVerdict::fall_back;
  };
  if (progress.stop == Stop::inconsistent) return CycleVerdict::end_round;
  if (!std::isfinite(progress.residual)) return end_with(Stop::not_finite);
  if (progress.residual <= progress.target) {
    return end_with(is_ordinary_end(progress.stop) ? progress.stop : Stop::end_of_cycle);
  }
  if (progress.iteration >= progress.limit) return end_with(Stop::limit);
  if (progress.stop == Stop::limit) progress.stop = Stop::end_of_cycle;
  if (!is_ordinary_end(progress.stop)) return CycleVerdict::fall_back;
  // What null pivots leave of a residual, no solve removes.
  if (rules.options.method == MethodKind::direct && progress.stop == Stop::small_residual) {
    const bool gains = progress.residual <= least_direct_fall * claimed;
    return end_with(gains || rules.options.singular_factor ? progress.stop : Stop::too_slow);
  }
  // The method's residual has left the true one, which only a new round can follow further.
  const bool drifted = progress.stop == Stop::small_residual || progress.residual > 2 * claimed;
  if (drifted && progress.residual <= column.kept_residual &&
      2 * progress.residual < column.joined(column.standing.residual)) {
    return CycleVerdict::end_round;
  }
  if (progress.residual < useful_reduction * column.milestone_residual) {
    column.milestone_residual = progress.residual;
    column.idle_restarts = 0;
  } else if (++column.idle_restarts >= most_idle_restarts) {
    return end_with(Stop::stagnation);
  }
  progress.stop = Stop::running;
  progress.continues = 0;
  return CycleVerdict::restart;
}

bool passes_plainly(ColumnRecord& column, Norms residual, double claimed, const Rules& rules) {
  const double size = column.joined(residual);
  if (rules.options.accuracy || rules.single || column.round > 0 ||
      !(size > 0 && size <= 1.01 * claimed && claimed <= 1.5 * size) ||
      residual.plain > column.tolerance * column.b.plain ||
      residual.weighted > column.tolerance * column.b.weighted) {
    return false;
  }
  column.standing.residual = residual;
  column.standing.whole_plain = residual.plain;
  column.progress.stop = Stop::converged;
  column.finished = true;
  return true;
}

void judge_round(ColumnRecord& column, const RoundEnd& end, const Rules& rules) {
  std::vector<double> history = std::move(column.history);
  const ColumnRecord before = column;
  column.history = std::move(history);
  if (rules.options.accuracy) update_estimate(column, end, rules);
  column.standing = end.standing;
  ++column.round;
  const Stop stop = verdict_on_round(column, before, end.change, rules);
  if (stop == Stop::running) {
    aim(column, rules);
    column.progress.continues = before.progress.stop == Stop::small_residual ? 1 : 0;
  }
  if (stop == Stop::running || stop == Stop::converged) {
    column.history.back() = column.relative(end.standing.residual.plain);
  }
  column.progress.stop = stop;
  column.finished = stop != Stop::running;
}

bool residual_passes(const ColumnRecord& column, const Rules& rules) {
  return passes_in(&Norms::plain, rules.options.excuses_rounding(), column, rules) &&
         passes_in(&Norms::weighted, true, column, rules) && column.standing.rows_pass;
}

double iterations_left(const ColumnRecord& column, const Rules& rules) {
  const Progress& progress = column.progress;
  const double measuring = rules.options.accuracy && !column.measuring ? 2 : 0;
  const double left =
      std::max(digits_between(progress.mark_residual, progress.target), 1.0) + measuring;
  const bool speeds_up = needs_symmetry(rules.options.method) &&
                         rules.options.preconditioner.kind != PreconditionerKind::amg;
  const double by_stall =
      static_cast<double>(progress.stall()) * (speeds_up ? std::min(left, plateau_digits) : left);
  const double gained =
      digits_between(column.joined(column.standing.residual), progress.mark_residual);
  if (gained < 2) return by_stall;
  return std::max(by_stall,
                  static_cast<double>(progress.iteration - column.round_start) / gained * left);
}

bool may_try_again(const ColumnRecord& column) {
  const Stop stop = column.progress.stop;
  return stop != Stop::converged && stop != Stop::inconsistent && stop != Stop::below_rounding &&
         column.progress.iteration < column.progress.limit;
}

void reopen(ColumnRecord& column, const Rules& rules) {
  column.idle_rounds = 0;
  column.least_change = unknown_size;
  aim(column, rules);
}

bool has_lost_all_digits(const ColumnRecord& column) {
  return may_try_again(column) &&
         (column.last_change > measuring_fall ||
          column.standing.floor.weighted > most_singular_floor * column.b.weighted);
}

void start_over(ColumnRecord& column, const Standing& of_zero) {
  column.standing = of_zero;
  column.amplification = column.last_change = 0;
  column.estimate = unknown_size;
}

void reconsider(ColumnRecord& column, const Rules& rules) {
  Progress& progress = column.progress;
  if (column.b.plain == 0) return;
  if (progress.stop == Stop::running && progress.iteration >= progress.limit) {
    progress.stop = Stop::limit;
  }
  if (!column.finished) {
    if (column.round == 0) aim_target(column, rules);
    return;
  }
  const bool passes = residual_passes(column, rules) && is_accurate(column, rules);
  const bool has_room = progress.stop == Stop::limit && progress.iteration < progress.limit;
  if (passes && progress.stop != Stop::inconsistent) {
    progress.stop = Stop::converged;
  } else if (progress.stop == Stop::converged || has_room) {
    reopen(column, rules);
  }
}

}  // namespace echelon
