#include "solvers/krylov/driver.hpp"

#include <algorithm>

#include "solvers/krylov/telling.hpp"
#include "solvers/sparse/summary.hpp"

namespace echelon {
namespace {

bool any_open(const Gate& gate) { return std::ranges::count(gate, 1) > 0; }

double change_of(const Peaks& peaks) {
  return peaks.d == 0 ? 0 : std::max(peaks.d / peaks.x, peaks.scaled_d / peaks.scaled_x);
}

bool any_saved(const StateNumbers& numbers, const std::string& name) {
  const auto found = numbers.find(name);
  return found != numbers.end() &&
         std::ranges::any_of(found->second, [](double value) { return value != 0; });
}

}  // namespace

template <class T>
Driver<T>::Driver(Workspace<T>& workspace, System<T>& system, Ladder& ladder)
    : w_(workspace), system_(system), ladder_(ladder), refinement_(workspace, system) {}

template <class T>
SolveOutcome Driver<T>::solve(RightHandSides<T> b, const HostVectors<T>* guess,
                              SolveObserver& observer) {
  load(b);
  begin(guess);
  return run(observer);
}

template <class T>
SolveOutcome Driver<T>::resume(RightHandSides<T> b, const SavedState& saved,
                               SolveObserver& observer) {
  load(b);
  const bool same_method = ladder_.restore(saved.numbers);
  const auto weights = saved.numbers.find("weighting");
  if (!same_method || weights == saved.numbers.end() || weights->second != weighting()) {
    adopt_iterate(b, saved, same_method);
    return run(observer);
  }
  restore_columns(saved.numbers, columns_);
  upload_progress();
  load_state(saved, false);
  const Gate refined = columns_where([](const ColumnRecord& column) { return column.round > 0; });
  if (any_open(refined)) refinement_.restate(refined, columns_);
  load_state(saved, true);
  for (ColumnRecord& column : columns_) reconsider(column, rules());
  from_zero_ = false;
  upload_progress();
  return iterate(observer) ? run(observer) : stopped_outcome(columns_);
}

template <class T>
void Driver<T>::load(RightHandSides<T> b) {
  const SolverOptions& options = ladder_.options();
  columns_.assign(w_.columns, {.progress = {.limit = options.max_iterations}});
  bytes_moved_ = 0;
  refinement_.load(b, columns_);
  for (ColumnRecord& column : columns_) {
    const double atol = std::ldexp(options.atol, -column.exponent) * column.progress.gauge.plain;
    column.tolerance = std::max(options.rtol, column.relative(atol));
  }
}

template <class T>
void Driver<T>::begin(const HostVectors<T>* guess) {
  for (ColumnRecord& column : columns_) {
    if (has_nothing_to_solve(column, rules())) continue;
    aim(column, rules());
    if (is_inconsistent(column, rules())) column.progress.stop = Stop::inconsistent;
  }
  refinement_.set_guess(guess, columns_);
  from_zero_ = guess == nullptr;
  upload_progress();
}

// A state of another method or other weights, or of format version 1, serves as a guess.
template <class T>
void Driver<T>::adopt_iterate(RightHandSides<T> b, const SavedState& saved, bool same_method) {
  restore_iterations(saved.numbers, columns_);
  load_state(saved, false);
  if (same_method) {
    load_state(saved, true);
    open_unfinished();
    ladder_.method().settle();
  }
  std::vector<int> scale = column_exponents(w_.device.comm(), b.values);
  if (saved.numbers.contains("exponent")) {
    std::ranges::transform(saved_numbers(saved.numbers, "exponent", scale.size()), scale.begin(),
                           [](double exponent) { return static_cast<int>(exponent); });
  }
  const HostVectors<T> iterate = refinement_.answer(scale);
  begin(&iterate);
}

template <class T>
SolveOutcome Driver<T>::run(SolveObserver& observer) {
  while (true) {
    while (judge()) {
      ladder_.method().start();
      take_note(w_.lookout.look());
      if (!iterate(observer)) return stopped_outcome(columns_);
    }
    const auto first = std::ranges::find_if(columns_, may_try_again);
    if (first == columns_.end() || ladder_.is_last()) break;
    if (observer.before_setup(position_of(columns_, rules()), [this] { return state(); }) ==
        SolveObserver::Wish::stop) {
      return stopped_outcome(columns_);
    }
    if (!climb(observer, *first)) break;
  }
  check_for_underflow();
  SolveOutcome outcome = final_outcome(columns_, rules());
  outcome.bytes_moved = bytes_moved_;
  outcome.singular = system_.null_space() != nullptr;
  return outcome;
}

// Iterates until every column has stopped. False if the observer asks to stop first.
template <class T>
bool Driver<T>::iterate(SolveObserver& observer) {
  const std::int64_t first = position_of(columns_, rules()).iteration;
  for (stop_slow_columns(); running(); stop_slow_columns()) {
    const SolvePosition position = position_of(columns_, rules());
    if (observer.look(position, [this] { return state(); }) == SolveObserver::Wish::stop) {
      return false;
    }
    const std::int64_t pause_at = observer.next_look(position.iteration);
    const auto pauses_there = [pause_at](const ColumnRecord& column) {
      return column.progress.pause_at == pause_at;
    };
    if (!std::ranges::all_of(columns_, pauses_there)) {
      for (ColumnRecord& column : columns_) column.progress.pause_at = pause_at;
      upload_progress();
    }
    if (ladder_.method().has_residual()) {
      const std::int64_t most =
          std::min<std::int64_t>(w_.device.info().batch_iterations,
                                 ladder_.method().longest_run() - (position.iteration - first));
      take_note(w_.lookout.iterate(most, [this] { ladder_.enqueue_iteration(); }));
    } else {
      ladder_.enqueue_iteration();
      count_iteration();
    }
    bytes_moved_ += (position_of(columns_, rules()).iteration - position.iteration) *
                    ladder_.method().bytes_per_iteration();
  }
  open_unfinished();
  ladder_.method().settle();
  return true;
}

template <class T>
void Driver<T>::stop_slow_columns() {
  for (ColumnRecord& column : columns_) {
    Progress& progress = column.progress;
    if (progress.stop != Stop::running || !progress.is_out_of_patience() ||
        !ladder_.gives_up({progress.stall(), iterations_left(column, rules())})) {
      continue;
    }
    progress.stop = Stop::too_slow;
    upload_progress();
  }
}

template <class T>
void Driver<T>::take_note(const Lookout::Sight& sight) {
  for (int c = 0; c < w_.columns; ++c) {
    ColumnRecord& column = columns_[c];
    column.progress = sight.progress[c];
    while (std::ssize(column.history) <= column.progress.iteration) {
      column.history.push_back(column.relative(sight.plain_norm(c, std::ssize(column.history))));
    }
  }
}

template <class T>
void Driver<T>::count_iteration() {
  for (ColumnRecord& column : columns_) {
    if (column.progress.stop != Stop::running) continue;
    ++column.progress.iteration;
    column.progress.stop = Stop::small_residual;
  }
}

// Decides from the true residual what becomes of each stopped column. True if any goes on.
template <class T>
bool Driver<T>::judge() {
  const Gate open = columns_where([](const ColumnRecord& column) { return !column.finished; });
  if (!any_open(open)) return false;
  const bool from_zero = std::exchange(from_zero_, false);
  std::vector<Norms> residuals;
  if (from_zero) {
    refinement_.residuals_of_zero(open);
    for (const ColumnRecord& column : columns_) residuals.push_back(column.standing.residual);
  } else {
    residuals = refinement_.residuals(w_.x, open);
  }
  Gate ending(w_.columns, 0);
  Gate failing(w_.columns, 0);
  for (int c = 0; c < w_.columns; ++c) {
    if (open[c] == 0) continue;
    const double claimed = columns_[c].progress.residual;
    const CycleVerdict verdict = judge_cycle(columns_[c], residuals[c], rules());
    if (verdict == CycleVerdict::restart) {
      note_start(c, from_zero);
    } else if (system_.null_space() ||
               !passes_plainly(columns_[c], residuals[c], claimed, rules())) {
      ending[c] = 1;
      failing[c] = verdict == CycleVerdict::fall_back ? 1 : 0;
    }
  }
  if (any_open(failing)) fall_back(failing, residuals);
  if (any_open(ending)) end_rounds(ending, residuals);
  upload_progress();
  open_unfinished();
  return running();
}

// The best of three iterates: the last, the one that the method took for its best, and the best of
// those whose true residuals were seen. A drifting residual can mislead only the second.
template <class T>
void Driver<T>::fall_back(const Gate& gate, std::vector<Norms>& residuals) {
  Gate has_candidate = gate;
  for (int c = 0; c < w_.columns; ++c) {
    if (columns_[c].progress.saved_residual >= columns_[c].kept_residual) has_candidate[c] = 0;
  }
  std::vector<Norms> candidates;
  if (any_open(has_candidate)) candidates = refinement_.residuals(w_.best, has_candidate);
  for (int c = 0; c < w_.columns; ++c) {
    const ColumnRecord& column = columns_[c];
    if (gate[c] == 0) continue;
    double least = std::fmin(column.joined(residuals[c]), unknown_size);
    if (has_candidate[c] != 0 && column.joined(candidates[c]) < least) {
      refinement_.take_best(c);
      least = column.joined(candidates[c]);
    }
    if (column.kept_residual < least) refinement_.take_kept(c, column.has_kept);
  }
  const std::vector<Norms> chosen = refinement_.residuals(w_.x, gate);
  for (int c = 0; c < w_.columns; ++c) {
    if (gate[c] != 0) residuals[c] = chosen[c];
  }
}

template <class T>
void Driver<T>::end_rounds(const Gate& gate, const std::vector<Norms>& residuals) {
  const std::vector<Peaks> peaks = refinement_.fold(gate);
  const std::vector<Standing> standings = refinement_.restate(gate, columns_);
  Gate going_on(w_.columns, 0);
  for (int c = 0; c < w_.columns; ++c) {
    if (gate[c] == 0) continue;
    judge_round(columns_[c], {residuals[c], change_of(peaks[c]), peaks[c].x, standings[c]},
                rules());
    if (columns_[c].finished) continue;
    going_on[c] = 1;
    set_residual(columns_[c], standings[c].residual);
    note_start(c, true);
  }
  if (any_open(going_on)) refinement_.residuals_of_zero(going_on);
}

// Keeps the iterate from which the method starts, if it is the best that the round has seen.
template <class T>
void Driver<T>::note_start(int c, bool from_zero) {
  ColumnRecord& column = columns_[c];
  if (column.progress.residual >= column.kept_residual) return;
  column.kept_residual = column.progress.residual;
  column.progress.saved_residual = std::min(column.progress.saved_residual, column.kept_residual);
  column.has_kept = !from_zero;
  if (column.has_kept) refinement_.keep(c);
}

// Gives the columns that fell short to a stronger method, from their best iterates.
template <class T>
bool Driver<T>::climb(SolveObserver& observer, const ColumnRecord& first) {
  const auto has_factor = [this] {
    return ladder_.options().preconditioner.kind == PreconditionerKind::direct;
  };
  const bool had_factor = has_factor();
  const bool climbed = ladder_.climb(
      describe_stop(first), first.progress.stop == Stop::too_slow ? first.progress.stall() : 0);
  observer.after_setup();
  if (!climbed) return false;
  // A pivot that was mere rounding has spoilt the answer, beyond what an iteration could undo.
  if (const Gate spoilt = columns_where(has_lost_all_digits);
      had_factor && !has_factor() && any_open(spoilt)) {
    refinement_.clear_base(spoilt);
    const std::vector<Standing> standings = refinement_.restate(spoilt, columns_);
    for (int c = 0; c < w_.columns; ++c) {
      if (spoilt[c] != 0) start_over(columns_[c], standings[c]);
    }
  }
  for (ColumnRecord& column : columns_) {
    if (may_try_again(column)) reopen(column, rules());
  }
  from_zero_ = true;
  upload_progress();
  return true;
}

// The verdicts are on the scaled x, which may lose digits when it is scaled back down.
template <class T>
void Driver<T>::check_for_underflow() {
  const Gate changed = refinement_.round_for_output(columns_);
  if (!any_open(changed)) return;
  const std::vector<Standing> standings = refinement_.restate(changed, columns_);
  for (int c = 0; c < w_.columns; ++c) {
    if (changed[c] == 0) continue;
    columns_[c].standing = standings[c];
    if (residual_passes(columns_[c], rules())) continue;
    throw numerical_error(
        "the answer underflows: it is too small for this precision to hold\n"
        "  scale the right-hand side up, or the matrix down");
  }
}

template <class T>
Rules Driver<T>::rules() const {
  return {ladder_.options(), !std::is_same_v<T, Wide<T>>, system_.traits()};
}

// Tells the two sets of weights apart that a matrix can have, on which saved norms depend. Earlier
// releases found the second in another way, and stored 1.
template <class T>
std::vector<double> Driver<T>::weighting() const {
  return {system_.plainer_weights() ? 2.0 : 0.0};
}

template <class T>
std::vector<int> Driver<T>::exponents() const {
  std::vector<int> all(w_.columns);
  std::ranges::transform(columns_, all.begin(), &ColumnRecord::exponent);
  return all;
}

template <class T>
template <class Test>
Gate Driver<T>::columns_where(Test test) const {
  Gate gate;
  for (const ColumnRecord& column : columns_) gate.push_back(test(column) ? 1 : 0);
  return gate;
}

template <class T>
void Driver<T>::open_unfinished() {
  w_.stepping.upload(columns_where([](const ColumnRecord& column) { return !column.finished; }));
}

template <class T>
void Driver<T>::upload_progress() {
  for (ColumnRecord& column : columns_) column.progress.patience = ladder_.patience();
  std::vector<Progress> progress(w_.columns);
  std::ranges::transform(columns_, progress.begin(), &ColumnRecord::progress);
  w_.lookout.upload(progress);
}

template <class T>
bool Driver<T>::running() const {
  return std::ranges::any_of(
      columns_, [](const ColumnRecord& column) { return column.progress.stop == Stop::running; });
}

// Either the method's part of the state, or the rest.
template <class T>
StateList Driver<T>::state_list(const StateNumbers& numbers, bool of_method) {
  StateList list;
  if (of_method) {
    ladder_.method().list_state(list);
  } else {
    refinement_.list_state(list, any_saved(numbers, "round"), any_saved(numbers, "has_kept"));
  }
  return list;
}

template <class T>
void Driver<T>::load_state(const SavedState& saved, bool of_method) {
  const StateList list = state_list(saved.numbers, of_method);
  for (const auto& [name, data, count] : list.numbers) {
    w_.device.upload(data, saved_numbers(saved.numbers, name, count).data(),
                     count * sizeof(double));
  }
  for (const StateVectors& vectors : list.vectors) saved.load(vectors);
}

template <class T>
SolveState Driver<T>::state() {
  SolveState state;
  save_columns(columns_, state.numbers);
  ladder_.save(state.numbers);
  state.numbers["weighting"] = weighting();
  for (const bool of_method : {false, true}) {
    const StateList list = state_list(state.numbers, of_method);
    state.vectors.insert(state.vectors.end(), list.vectors.begin(), list.vectors.end());
    for (const auto& [name, data, count] : list.numbers) {
      state.numbers[name].resize(count);
      w_.device.download(state.numbers[name].data(), data, count * sizeof(double));
    }
  }
  return state;
}

#define INSTANTIATE(T) template class Driver<T>;
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
