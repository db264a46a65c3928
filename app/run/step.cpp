#include "app/run/step.hpp"

#include "app/run/operations.hpp"
#include "app/run/output/summary.hpp"
#include "engine/verdict.hpp"
#include "solvers/sparse/assemble.hpp"
#include "solvers/sparse/matrix_hash.hpp"

namespace echelon {
namespace {

// What a chain of steps hands on. It starts empty.
template <class T>
struct Setup {
  std::unique_ptr<Engine<T>> engine;
  std::size_t first_user = 0;  // of its present values
  std::uint64_t pattern = 0;   // of the matrix as it was read
  Layout layout;
};

// A step's inputs, of one field, and the hash of its matrix's pattern.
struct SettledInputs {
  Inputs inputs;
  std::uint64_t pattern;
};

// Reuses the set-up, updates it, or makes it.
template <class T>
Problem<Wide<T>> prepare(const RunContext& run, const Turn& turn, const Step& step,
                         SettledInputs settled, Setup<T>& setup, StepReport& report) {
  using W = Wide<T>;
  const Sharing::Users users = turn.store.sharing().of_setup(turn.index);
  if (setup.pattern != settled.pattern || step.null_vectors_are_previous()) setup.engine.reset();
  report.reused_setup = setup.engine && setup.first_user == users.first;
  auto& matrix = std::get<MatrixPointer<W>>(settled.inputs.matrix);
  if (setup.engine && matrix->row_layout != setup.layout) {
    matrix = shared(redistribute(run.comm, *matrix, setup.layout));
  }
  setup = {std::move(setup.engine), users.first, settled.pattern, matrix->row_layout};

  Problem<W> problem =
      pose_problem<W>(run.comm, step, std::move(settled.inputs),
                      report.reused_setup ? std::optional(setup.engine->frame()) : std::nullopt);
  report.triangle = stored_side(step, problem.frame);
  // This refuses a direct check that is too large now, not after the work.
  const MatrixShape shape = report.matrix.value_or(MatrixShape{});
  wants_direct_comparison(run.settings.validation, {std::max(shape.rows, shape.columns),
                                                    shape.nonzeros, problem.input.columns});
  if (!run.settings.validation.enabled) problem.as_read.reset();
  if (report.reused_setup) {
    problem.applied.reset();
    problem.attached = {};
    return problem;
  }
  report.loads.setup.bytes = run.comm.sum(held_bytes(*problem.applied));
  report.updated_setup = setup.engine && setup.engine->can_follow(problem);
  about(name_of(step.matrix), [&] {
    if (report.updated_setup) return setup.engine->update(problem, false);
    const Sharing::Users chain = turn.store.sharing().of_chain(turn.index);
    const Usage usage{problem.input.columns, step.repeat,
                      chain.first < users.first || users.last < chain.last};
    setup.engine.reset();
    setup.engine = std::make_unique<Engine<T>>(run.for_engine(), step, usage, problem);
  });
  return problem;
}

template <class T>
AnyResult run_as(const RunContext& run, const Turn& turn, SettledInputs settled, Stopwatch& watch,
                 StepReport& report) {
  const Step& step = run.settings.steps[turn.index];
  run.progress.phase("setting up");
  auto setup = turn.store.take_setup<Setup<T>>(turn.index, column_count(step, settled.inputs));
  Problem<Wide<T>> problem = prepare(run, turn, step, std::move(settled), *setup, report);
  Answer<T> answer = run_operation<T>(run, step, problem, *setup->engine, watch, report);
  setup.reset();

  summarise_result(run.for_engine(), answer.result, report);
  if (!report.fell_short() && run.settings.validation.enabled) {
    // The work so far is of use only if a checkpoint or the result file is next.
    const bool will_be_saved = run.checkpoints != nullptr || &step == &run.settings.steps.back();
    run.interruptions.allow_abrupt_end("during validation", will_be_saved ? report.seconds.run : 0);
    run.progress.phase("validating");
    validate_result(run.for_engine(), step, problem, problem.input, answer.left_out, answer.result,
                    report);
    run.interruptions.forbid_abrupt_end();
  }
  return std::move(answer.result);
}

// Calls work(T{}) with the scalar type of a run.
template <class Work>
auto with_scalar(Precision precision, bool complex, Work work) {
  if (precision == Precision::binary32) return complex ? work(Complex32{}) : work(float{});
  return complex ? work(Complex64{}) : work(double{});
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
  for (const auto& [key, source] : step.attached.matrices) {
    inputs.attached.matrices[key] = load_matrix(comm, source, log);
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
  for (const auto& [key, vectors] : inputs.attached.vectors) bytes += held_bytes(*vectors);
  return bytes;
}

SettledInputs settle_inputs(const Communicator& comm, Inputs inputs, StepReport& report) {
  const std::uint64_t pattern = std::visit(
      [&](const auto& matrix) {
        const MatrixHasher hasher(comm, *matrix);
        report.matrix_hash = hasher.of(comm, *matrix);
        return hasher.of_pattern();
      },
      inputs.matrix);
  match_fields(comm, inputs, report.complex);
  report.matrix = shape_of(comm, inputs.matrix);
  report.complex = std::holds_alternative<MatrixPointer<Complex64>>(inputs.matrix);
  return {std::move(inputs), pattern};
}

// An update's result depends on the matrices before it, so a resumed run goes through them again.
void replay_setup(const RunContext& run, const Turn& turn, Step step, Inputs inputs,
                  const StepReport& earlier) {
  const auto columns = earlier.result ? static_cast<int>(earlier.result->column_norms.size()) : 1;
  step.input = RandomVectors{.columns = columns};
  step.initial_guess.reset();
  inputs.input.reset();
  inputs.guess.reset();
  StepReport unused{.complex = earlier.complex};
  SettledInputs settled = settle_inputs(run.comm, std::move(inputs), unused);
  run.progress.phase("setting up");
  with_scalar(run.settings.precision, unused.complex, [&]<class T>(T /*type*/) {
    const auto setup = turn.store.take_setup<Setup<T>>(turn.index, columns);
    prepare(run, turn, step, std::move(settled), *setup, unused);
  });
}

}  // namespace

std::optional<AnyResult> skip_step(const RunContext& run, const Turn& turn, StepReport& report) {
  Step step = run.settings.steps[turn.index];
  // The result before may be long gone, and is no part of the fingerprint.
  if (is_previous(step.input)) step.input = NamedVector::zeros;
  if (step.initial_guess && is_previous(*step.initial_guess)) step.initial_guess.reset();
  if (step.null_vectors_are_previous()) step.null_vectors.reset();
  run.progress.phase("reading");
  Inputs inputs = load_inputs(run.comm, step, turn, run.log, report);
  run.checkpoints->begin_step(inputs);
  std::optional<AnyResult> result = run.checkpoints->skip_step(report);
  const Sharing& sharing = turn.store.sharing();
  const Sharing::Users chain = sharing.of_chain(turn.index);
  if (chain.last >= run.checkpoints->steps_to_skip() &&
      sharing.of_setup(chain.last).first != chain.first) {
    replay_setup(run, turn, std::move(step), std::move(inputs), report);
  }
  return result;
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
  SettledInputs settled = settle_inputs(run.comm, std::move(inputs), report);
  report.seconds.read = watch.lap(run.comm, report.loads.read);
  run.interruptions.check("during set-up");
  print_step_header(run.log, step, run.settings.precision, report);
  note_lone_triangle(step, lone_triangle(run.comm, settled.inputs.matrix), run.log);
  return with_scalar(run.settings.precision, report.complex, [&]<class T>(T /*type*/) {
    return run_as<T>(run, turn, std::move(settled), watch, report);
  });
}

}  // namespace echelon
