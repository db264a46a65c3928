#include "app/run/operations.hpp"

#include <algorithm>

#include "app/run/input_order_state.hpp"
#include "app/run/solve_keeper.hpp"
#include "engine/validation/seal.hpp"
#include "options/settings/names.hpp"
#include "solvers/backend/vectors.hpp"
#include "solvers/distributed/product.hpp"
#include "solvers/distributed/triangular_solve.hpp"

namespace echelon {
namespace {

// A problem in the run's precision, and in its operator's order. Nothing is copied that is already
// so.
template <class T>
class Operands {
 public:
  Operands(const RunContext& run, const Step& step, Problem<Wide<T>>& problem, bool with_matrix)
      : problem_(problem) {
    if (!run.settings.validation.enabled) problem.as_read.reset();
    if (!with_matrix) problem.applied.reset();
    if constexpr (narrowed) convert_problem(run.comm, step);
  }

  Problem<T>& get() {
    if constexpr (narrowed) {
      return copy_;
    } else {
      return copied_ ? copy_ : problem_;
    }
  }

  // Takes the applied matrix from the problem, and places it. If it is the matrix that was read and
  // only changes ranks, validation follows it, so that the old copy can go.
  std::optional<Strategy> place_matrix(const RunContext& run, const Step& step, Setup<T>& setup) {
    setup.matrix = std::move(get().applied);
    const bool as_read = static_cast<const void*>(setup.matrix.get()) == problem_.as_read.get();
    std::optional<Strategy> strategy =
        place(run, {step, get().frame.side, get().input.columns, get().near_nullspace},
              setup.matrix, unrounded_matrix_, setup.placement);
    setup.unrounded = std::move(unrounded_matrix_);
    if constexpr (!narrowed) {
      if (as_read && setup.placement.moves() && !setup.placement.shuffle) {
        problem_.seal = seal_of(run.comm, *problem_.as_read);
        problem_.as_read = setup.matrix;
      }
    }
    return strategy;
  }

  std::optional<HostVectors<Wide<T>>> take_null_vectors(const Communicator& comm,
                                                        const Placement& placement) {
    const auto vectors = std::exchange(problem_.null_vectors, std::nullopt);
    if (!vectors) return std::nullopt;
    return placement.to_work(comm, *vectors);
  }

  RightHandSides<T> right_hand_sides() {
    if (!narrowed) return get().input;
    return {get().input, moved_input_ ? &*moved_input_ : &problem_.input};
  }

  void place_vectors(const RunContext& run, const Step& step, const Placement& placement) {
    if (!placement.moves()) return;
    if (narrowed && step.operation == Operation::solve) {
      moved_input_ = placement.to_work(run.comm, problem_.input);
    }
    Problem<T>& from = get();
    copy_.frame = {placement.work, placement.work, from.frame.side};
    copy_.input = placement.to_work(run.comm, from.input);
    if (from.guess) copy_.guess = placement.to_work(run.comm, *from.guess);
    copied_ = true;
    problem_.guess.reset();
    if (!run.settings.validation.enabled) problem_.input = {};
  }

 private:
  static constexpr bool narrowed = !std::is_same_v<T, Wide<T>>;

  void convert_problem(const Communicator& comm, const Step& step) {
    if (const auto wide = std::move(problem_.applied)) {
      copy_.applied =
          about(name_of(step.matrix), [&] { return shared(convert_matrix<T>(comm, *wide)); });
      if (step.operation == Operation::solve) unrounded_matrix_ = wide;
    }
    copy_.frame = problem_.frame;
    copy_.near_nullspace = problem_.near_nullspace;
    copy_.input = about(name_of(step.input, input_key(step.operation)),
                        [&] { return convert_vectors<T>(comm, problem_.input); });
    if (!problem_.guess || !step.initial_guess) return;
    copy_.guess = about(name_of(*step.initial_guess, "initial_guess"),
                        [&] { return convert_vectors<T>(comm, *problem_.guess); });
  }

  Problem<Wide<T>>& problem_;
  Problem<T> copy_;
  bool copied_ = false;
  MatrixPointer<Wide<T>> unrounded_matrix_;
  std::optional<HostVectors<Wide<T>>> moved_input_;
};

// Only a solver keeps the matrix.
template <class T>
void set_up(const RunContext& run, const Step& step, Operands<T>& operands, Setup<T>& setup) {
  const OperatorShape& frame = operands.get().frame;
  const int columns = operands.get().input.columns;
  if (std::optional<Strategy> strategy = operands.place_matrix(run, step, setup)) {
    const auto null_vectors = operands.take_null_vectors(run.comm, setup.placement);
    const SystemFacts<T> facts{setup.unrounded.get(), null_vectors ? &*null_vectors : nullptr};
    setup.solver = std::make_unique<Solver<T>>(run.device, *setup.matrix, std::move(*strategy),
                                               columns, run.log, facts);
  } else {
    const MatrixPointer<T> matrix = std::move(setup.matrix);
    setup.op = frame.side ? make_triangular_solve(run.device, *matrix, *frame.side, columns)
                          : make_product(run.device, *matrix, columns);
  }
  setup.frame = frame;
}

// Each repeat is timed from a barrier until the last rank and its device have finished. `work`
// returns whether to go on. A resumed repeat is the fastest only if it is the only one.
void time_repeats(const RunContext& run, SolveMark start, StepReport& report,
                  const std::function<bool(std::int64_t)>& work) {
  run.progress.phase("running");
  const std::int64_t first_whole = start.repeat + (start.iteration > 0 ? 1 : 0);
  Pacer pacer;
  bool going_on = true;
  for (std::int64_t repeat = start.repeat; going_on && repeat < report.repeat; ++repeat) {
    run.comm.barrier();
    Stopwatch watch;
    going_on = work(repeat);
    run.device.synchronize();
    const double seconds = watch.lap(run.comm, report.loads.run);
    report.seconds.run += seconds;
    if (repeat <= first_whole || seconds < report.seconds.fastest_repeat) {
      report.seconds.fastest_repeat = seconds;
    }
    if (report.repeat > 1 && run.progress.due()) {
      run.progress.show(static_cast<double>(repeat + 1) / static_cast<double>(report.repeat),
                        fmt::format("repeat {} of {}", repeat + 1, report.repeat));
    }
    if (report.operation != Operation::solve && repeat + 1 < report.repeat && pacer.due(run.comm)) {
      run.interruptions.check(fmt::format("after repeat {} of {}", repeat + 1, report.repeat));
    }
  }
  run.interruptions.forbid_abrupt_end();
}

void end_setup(const RunContext& run, Stopwatch& watch, StepReport& report) {
  run.device.synchronize();
  report.seconds.setup = watch.lap(run.comm, report.loads.setup);
  run.interruptions.check("during set-up");
  run.interruptions.allow_abrupt_end("during the operation");
}

// spmv and trisolve.
template <class T>
HostVectors<T> apply_operator(const RunContext& run, const Problem<T>& problem, Operator<T>& op,
                              Stopwatch& watch, StepReport& report) {
  std::unique_ptr<Vectors<T>> x;
  std::unique_ptr<Vectors<T>> y;
  run.comm.agree([&] {
    x = std::make_unique<Vectors<T>>(run.device, problem.input);
    y = std::make_unique<Vectors<T>>(run.device, problem.frame.row_layout, problem.input.columns);
  });
  report.bytes_moved = run.comm.sum(op.bytes_moved());
  end_setup(run, watch, report);

  time_repeats(run, {}, report, [&](std::int64_t /*repeat*/) {
    op.apply(*x, *y);
    report.loads.run.bytes += report.bytes_moved;
    return true;
  });
  x.reset();
  return y->download();
}

template <class T>
HostVectors<T> solve_system(const RunContext& run, const Step& step, Operands<T>& operands,
                            Setup<T>& setup, Stopwatch& watch, StepReport& report) {
  const RightHandSides<T> b = operands.right_hand_sides();
  const std::optional<HostVectors<T>>& guess = operands.get().guess;
  Solver<T>& solver = *setup.solver;
  end_setup(run, watch, report);

  const CheckpointReader* saved =
      run.checkpoints != nullptr ? run.checkpoints->saved_solve() : nullptr;
  SolveMark start;
  if (saved != nullptr) {
    start = {std::min(saved->header().repeat, step.repeat - 1), saved->header().iteration};
  }
  SolveKeeper keeper(run, step, start, is_complex<T>);
  InputOrderState<T> observer(run.device, setup.placement.home, setup.placement.shuffle, keeper);
  SolveOutcome outcome;
  std::int64_t own_bytes = 0;
  time_repeats(run, start, report, [&](std::int64_t repeat) {
    keeper.start_repeat(repeat);
    if (saved != nullptr && repeat == start.repeat) {
      outcome = about(saved->file().string(), [&] {
        return solver.resume(b, observer.in_solver_order(saved->state(run.device)), observer);
      });
    } else {
      outcome = solver.solve(b, guess ? &*guess : nullptr, observer);
    }
    keeper.end_repeat(outcome);
    own_bytes += outcome.bytes_moved;
    return !keeper.ending();
  });
  report.seconds.checkpoint_stall = run.comm.max(keeper.stall());
  report.bytes_moved = run.comm.sum(outcome.bytes_moved);
  report.loads.run.bytes = run.comm.sum(own_bytes);
  report.solve = SolveReport{solver.chosen(), std::move(outcome), start.iteration};
  if (const std::optional<Error>& ending = keeper.ending()) throw Error(*ending);
  report.estimated_error = report.solve->estimated_error();
  return solver.solution();
}

}  // namespace

template <class T>
HostVectors<T> run_operation(const RunContext& run, const Step& step, Problem<Wide<T>>& problem,
                             Setup<T>& setup, Stopwatch& watch, StepReport& report) {
  report.reused_setup = setup.frame.has_value();
  Operands<T> operands(run, step, problem, !report.reused_setup);
  const Placement& placement = setup.placement;
  const int rows_named = run.log.rows_named();
  HostVectors<T> result;
  try {
    if (!report.reused_setup) {
      report.loads.setup.bytes = run.comm.sum(held_bytes(*operands.get().applied));
      about(name_of(step.matrix), [&] { set_up(run, step, operands, setup); });
    }
    report.distribution = placement.distribution;
    operands.place_vectors(run, step, placement);
    result = step.operation == Operation::solve
                 ? solve_system(run, step, operands, setup, watch, report)
                 : apply_operator(run, operands.get(), *setup.op, watch, report);
  } catch (const Error& error) {
    throw placement.in_input_order(run.comm, error);
  }
  placement.explain_rows_in_notes(run.log, rows_named);
  problem.guess.reset();
  if (step.solver.projects() && run.settings.validation.enabled) {
    problem.left_out =
        convert_vectors<Wide<T>>(run.comm, placement.to_home(run.comm, setup.solver->left_out()));
  }
  if (placement.moves()) return placement.to_home(run.comm, result);
  return result;
}

#define INSTANTIATE(T)                                                                        \
  template HostVectors<T> run_operation<T>(const RunContext&, const Step&, Problem<Wide<T>>&, \
                                           Setup<T>&, Stopwatch&, StepReport&);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
