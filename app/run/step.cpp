#include "app/run/step.hpp"

#include "app/run/operations.hpp"
#include "app/run/output/summary.hpp"
#include "engine/validation/seal.hpp"
#include "io/hdf5/checksum.hpp"
#include "solvers/sparse/summary.hpp"

namespace echelon {
namespace {

Error not_finite(GlobalIndex row, Precision precision) {
  return numerical_error(
      "the result is not finite: it overflows in row {} (counting from 0)\n  {}scale the problem",
      row, precision == Precision::binary32 ? "use `precision: double`, or " : "");
}

// Validation trusts no move: checksums show that what arrived is what was read and computed.
template <class W>
Validation validate_moved(const Communicator& comm, const Claim& claim, const Problem<W>& problem,
                          const HostVectors<W>& result) {
  const HostMatrix<W>& matrix = *problem.as_read;
  const HostVectors<W> input = redistribute(comm, problem.input, matrix.row_layout);
  const HostVectors<W> output = redistribute(comm, result, matrix.row_layout);
  if (seal_of(comm, matrix) != problem.seal ||
      hash_of(comm, input) != hash_of(comm, problem.input) ||
      hash_of(comm, output) != hash_of(comm, result)) {
    throw Error(ExitCode::mismatch,
                "validation failed: the problem changed on its way between ranks\n"
                "  use `partition: rows`, and please report this as a bug",
                true);
  }
  std::optional<HostVectors<W>> left_out;
  if (problem.left_out) left_out = redistribute(comm, *problem.left_out, matrix.row_layout);
  return validate(comm, claim, matrix, input, output, left_out ? &*left_out : nullptr);
}

template <class T>
void check_result(const RunContext& run, const Step& step, const Problem<Wide<T>>& problem,
                  const HostVectors<T>& result, StepReport& report) {
  run.progress.phase("validating");
  Stopwatch watch;
  const auto check = [&](const HostVectors<Wide<T>>& wide) {
    const Claim claim{step, run.settings.precision, run.settings.validation, report.estimated_error,
                      report.solve && report.solve->outcome.singular};
    if (problem.seal) return validate_moved(run.comm, claim, problem, wide);
    return validate(run.comm, claim, *problem.as_read, problem.input, wide,
                    problem.left_out ? &*problem.left_out : nullptr);
  };
  if constexpr (std::is_same_v<T, Wide<T>>) {
    report.validation = check(result);
  } else {
    report.validation = check(convert_vectors<Wide<T>>(run.comm, result));
  }
  report.seconds.validate = watch.lap(run.comm, report.loads.validate);
  report.loads.validate.bytes = run.comm.sum(result.columns * held_bytes(*problem.as_read) +
                                             held_bytes(problem.input) + held_bytes(result));
  if (!report.validation->warning.empty()) run.log.warn(report.validation->warning);
  if (!report.validation->passed) throw Error(ExitCode::mismatch, report.validation->message);
}

template <class T>
AnyResult conclude(const RunContext& run, const Step& step, const Problem<Wide<T>>& problem,
                   HostVectors<T> result, StepReport& report) {
  const bool fell_short = report.fell_short();
  if (const auto row = first_non_finite(run.comm, result)) {
    if (report.solve && fell_short) throw Error(ExitCode::numerical, report.solve->outcome.message);
    throw not_finite(*row, run.settings.precision);
  }
  report.result = ResultSummary{column_norms(run.comm, result), hash_of(run.comm, result)};
  if (!fell_short && run.settings.validation.enabled) {
    // The work so far is of use only if a checkpoint or the result file is next.
    const bool will_be_saved = run.checkpoints != nullptr || &step == &run.settings.steps.back();
    run.interruptions.allow_abrupt_end("during validation", will_be_saved ? report.seconds.run : 0);
    check_result(run, step, problem, result, report);
    run.interruptions.forbid_abrupt_end();
  }
  return result;
}

template <class T>
AnyResult run_as(const RunContext& run, const Turn& turn, Inputs inputs, Stopwatch& watch,
                 StepReport& report) {
  const Step& step = run.settings.steps[turn.index];
  run.progress.phase("setting up");
  auto setup = turn.store.take_setup<Setup<T>>(turn.index, column_count(step, inputs));
  if (step.null_vectors_are_previous()) setup = std::make_shared<Setup<T>>();
  auto problem = pose_problem<Wide<T>>(run.comm, step, std::move(inputs), setup->frame);
  report.triangle = stored_side(step, problem.frame);
  // This refuses a direct check that is too large now, not after the work.
  const MatrixShape shape = report.matrix.value_or(MatrixShape{});
  wants_direct_comparison(run.settings.validation, {std::max(shape.rows, shape.columns),
                                                    shape.nonzeros, problem.input.columns});
  HostVectors<T> result = run_operation<T>(run, step, problem, *setup, watch, report);
  setup.reset();
  return conclude(run, step, problem, std::move(result), report);
}

Inputs load_inputs(const Communicator& comm, const Step& step, const Turn& turn, Log& log,
                   StepReport& report) {
  // The vectors are the smaller part, so a mistake in them is found before the long wait.
  Inputs inputs = load_vectors(comm, step, turn.previous, log);
  if (std::optional<SharedMatrix> kept = turn.store.take_matrix(turn.index)) {
    inputs.matrix = std::move(*kept);
    report.reused_matrix = true;
  } else {
    inputs.matrix = load_matrix(comm, step.matrix, log);
    turn.store.offer_matrix(turn.index, inputs.matrix);
  }
  return inputs;
}

std::int64_t loaded_bytes(const Inputs& inputs, bool with_matrix) {
  std::int64_t bytes = 0;
  if (with_matrix) std::visit([&](const auto& a) { bytes += held_bytes(*a); }, inputs.matrix);
  for (const std::optional<AnyVectors>* loaded :
       {&inputs.input, &inputs.guess, &inputs.null_vectors}) {
    if (*loaded) std::visit([&](const auto& x) { bytes += held_bytes(x); }, **loaded);
  }
  if (inputs.near_nullspace) bytes += held_bytes(*inputs.near_nullspace);
  return bytes;
}

void settle_inputs(const Communicator& comm, Inputs& inputs, StepReport& report) {
  report.matrix_hash =
      std::visit([&](const auto& matrix) { return checksum_of(comm, *matrix); }, inputs.matrix);
  match_fields(comm, inputs);
  report.matrix = shape_of(comm, inputs.matrix);
  report.complex = std::holds_alternative<MatrixPointer<Complex64>>(inputs.matrix);
}

}  // namespace

std::optional<AnyResult> skip_step(const RunContext& run, const Turn& turn, StepReport& report) {
  Step step = run.settings.steps[turn.index];
  // The result before may be long gone, and is no part of the fingerprint.
  if (is_previous(step.input)) step.input = NamedVector::zeros;
  if (step.initial_guess && is_previous(*step.initial_guess)) step.initial_guess.reset();
  if (step.null_vectors_are_previous()) step.null_vectors.reset();
  run.progress.phase("reading");
  run.checkpoints->begin_step(load_inputs(run.comm, step, turn, run.log, report));
  return run.checkpoints->skip_step(report);
}

AnyResult run_step(const RunContext& run, const Turn& turn, StepReport& report) {
  const Step& step = run.settings.steps[turn.index];
  report.name = step.name;
  report.operation = step.operation;
  report.repeat = step.repeat;
  run.progress.phase("reading");
  Stopwatch watch;
  Inputs inputs = load_inputs(run.comm, step, turn, run.log, report);
  report.loads.read.bytes = run.comm.sum(loaded_bytes(inputs, !report.reused_matrix));
  if (run.checkpoints != nullptr) run.checkpoints->begin_step(inputs);
  settle_inputs(run.comm, inputs, report);
  report.seconds.read = watch.lap(run.comm, report.loads.read);
  run.interruptions.check("during set-up");
  print_step_header(run.log, step, run.settings.precision, report);
  note_lone_triangle(step, lone_triangle(run.comm, inputs.matrix), run.log);
  const bool single = run.settings.precision == Precision::binary32;
  const auto run_real = single ? run_as<float> : run_as<double>;
  const auto run_complex = single ? run_as<Complex32> : run_as<Complex64>;
  return (report.complex ? run_complex : run_real)(run, turn, std::move(inputs), watch, report);
}

}  // namespace echelon
