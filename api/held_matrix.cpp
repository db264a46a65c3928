#include "api/held_matrix.hpp"

#include "api/arrays/matrix_route.hpp"
#include "api/column_groups.hpp"
#include "engine/verdict.hpp"
#include "solvers/open_device.hpp"
#include "solvers/sparse/assemble.hpp"
#include "solvers/sparse/matrix_hash.hpp"

namespace echelon {
namespace {

// A caller who sets up an operator is taken to apply it often.
constexpr std::int64_t presumed_repeats = 1000;

template <class W>
HostVectors<W> in_field(const Communicator& comm, const AnyVectors& null_vectors) {
  if (const auto* fitting = std::get_if<HostVectors<W>>(&null_vectors)) return *fitting;
  if constexpr (is_complex<W>) {
    return convert_vectors<W>(comm, std::get<HostVectors<double>>(null_vectors));
  } else {
    throw bad_input(
        "the attached `nullspace` is complex, but the matrix is real\n  attach a real one");
  }
}

template <class W>
class Held final : public HeldMatrix {
 public:
  Held(Surroundings& surroundings, const CallerMatrix& given, int columns, int flags)
      : around_(surroundings),
        comm_(surroundings.comm),
        route_(comm_, given, *matrix_),
        hasher_(comm_, *matrix_),
        block_size_(given.block_size()),
        usage_{columns, presumed_repeats, (flags & ECHELON_NO_UPDATES) == 0},
        preconditioner_only_((flags & ECHELON_PRECONDITIONER_ONLY) != 0) {
    if (block_size_ > 1 && given.rows() % block_size_ != 0) {
      throw bad_input(
          "{} has {} rows, which its `block_size` of {} does not divide\n  give 0 for none",
          given.name(), given.rows(), block_size_);
    }
    take_values(given);
  }

  void set_up() override { prepare(false); }
  void drop_engine() override { engine_ = {}; }

  void update(const CallerMatrix& given, bool keep_preconditioner) override {
    watch_ = {};
    if (given.complex() && !is_complex<W>) {
      throw bad_input("the new values are complex, but the matrix is real\n  call echelon_set_up");
    }
    if (keep_preconditioner && !usage_.expects_updates) {
      throw bad_input(
          "no preconditioner is kept after ECHELON_NO_UPDATES\n  set up without that flag");
    }
    if (!route_.serves(comm_, given)) reroute(given);
    dropping_engine_on_failure([&] { take_values(given); });
    prepare(keep_preconditioner);
  }

  void renew_stopping() override {
    if (!has_engine()) return;
    dropping_engine_on_failure(
        [&] { with_engine([&](auto& engine) { engine.set_stopping(computation().solver); }); });
  }

  void run(const CallerVectors& input, const CallerVectors* guess,
           const CallerVectors& output) override {
    if (!has_engine()) set_up();
    with_engine([&](auto& engine) { run_with(engine, input, guess, output); });
  }

  void precondition(const CallerVectors& input, const CallerVectors& output) override {
    if (!has_engine()) set_up();
    with_engine([&](auto& engine) {
      const Layout& layout = engine.frame().row_layout;
      for (const CallerVectors* one : {&input, &output})
        one->require_length(layout.global_size(), "rows");
      output.require_room(input.columns(), is_complex<W>);
      output.write(precondition_in_groups(engine, input.read<W>(layout)));
    });
  }

 private:
  bool has_engine() const { return engine_.index() > 0; }

  template <class Work>
  void with_engine(Work work) {
    if (const auto* single = std::get_if<1>(&engine_)) return work(**single);
    work(*std::get<2>(engine_));
  }

  // A solve that is refused or cancelled spoils nothing, and the history of updates must survive
  // it.
  template <class Work>
  void dropping_engine_on_failure(Work work, bool only_if_grave = false) {
    try {
      work();
    } catch (...) {
      // Tearing down a GPU's part may wait for other ranks, so they hear of the failure first.
      const Error error = comm_.share(current_error());
      const bool grave = error.is_grave();
      if (grave || !only_if_grave) drop_engine();
      throw Error(error);
    }
  }

  EngineContext context() { return {comm_, around_.options.engine, *around_.device, around_.log}; }

  Computation computation() const {
    const LibraryOptions& options = around_.options;
    Computation computation = options.computation;
    SolverOptions& solver = computation.solver;
    if (block_size_ > 1 && !options.block_size_given) {
      solver.preconditioner.multigrid.block_size = block_size_;
    }
    if (around_.null_vectors && !options.null_space_given) solver.null_space = NullSpaceKind::given;
    solver.preconditioner_only = preconditioner_only_;
    return computation;
  }

  void take_values(const CallerMatrix& given) {
    has_values_ = false;
    route_.carry_values(comm_, given, *matrix_);
    has_values_ = true;
    read_ = {};
    read_.matrix_hash = hasher_.of(comm_, *matrix_);
    read_.matrix = {matrix_->rows(), matrix_->columns(), comm_.sum(matrix_->local.nonzeros())};
    read_.complex = is_complex<W>;
    read_.loads.read.bytes = comm_.sum(held_bytes(*matrix_));
    read_.seconds.read = watch_.lap(comm_, read_.loads.read);
  }

  // For the same pattern in another order or split.
  void reroute(const CallerMatrix& given) {
    HostMatrix<W> other{matrix_->row_layout};
    MatrixRoute route(comm_, given, other);
    if (MatrixHasher(comm_, other).of_pattern() != hasher_.of_pattern()) {
      throw bad_input(
          "{} has another pattern than the one that was set up\n"
          "  store its zeros too, so that the pattern stays, or set up anew",
          given.name());
    }
    route_ = std::move(route);
  }

  PosedMatrix<W> pose(const Computation& computation) const {
    PosedMatrix<W> posed{matrix_};
    derive_operator(comm_, computation, posed);
    posed.as_read.reset();
    if (computation.operation != Operation::solve) return posed;
    posed.attached = around_.attached;
    if (!around_.null_vectors || computation.solver.null_space != NullSpaceKind::given)
      return posed;
    posed.null_vectors = in_field<W>(comm_, *around_.null_vectors);
    if (const GlobalIndex rows = posed.null_vectors->layout.global_size();
        rows != matrix_->rows()) {
      throw bad_input(
          "`nullspace` has {} rows, but the matrix has {}\n  attach vectors of that length", rows,
          matrix_->rows());
    }
    return posed;
  }

  // Updates the engine, or makes it.
  void prepare(bool keep_preconditioner) {
    if (!has_values_) throw bad_input("the last update failed\n  update or set up again");
    watch_ = {};
    around_.log.clear_notices();
    if (!around_.device || (around_.passed_over_gpus && !has_engine())) open();
    const Computation wanted = computation();
    StepReport& report = around_.report = read_;
    report.operation = wanted.operation;
    around_.progress.begin_set_up();
    dropping_engine_on_failure([&] {
      PosedMatrix<W> posed = pose(wanted);
      report.triangle = stored_side(wanted, posed.frame);
      report.loads.setup.bytes = comm_.sum(held_bytes(*posed.applied));
      if (has_engine())
        with_engine([&](auto& engine) { report.updated_setup = engine.can_follow(posed); });
      if (report.updated_setup) {
        return with_engine([&](auto& engine) { engine.update(posed, keep_preconditioner); });
      }
      drop_engine();
      if (around_.options.engine.precision == Precision::binary32) {
        engine_ = std::make_unique<Engine<Narrow<W>>>(context(), wanted, usage_, posed);
      } else {
        engine_ = std::make_unique<Engine<W>>(context(), wanted, usage_, posed);
      }
    });
    around_.progress.after_setup();
    with_engine([&](auto& engine) { report.distribution = engine.placement().distribution; });
    report.seconds.setup = watch_.lap(comm_, report.loads.setup);
    prepared_ = report;
    around_.set_up_notices = around_.log.notices();
    around_.log.clear_notices();
  }

  void open() {
    BackendOptions backend = around_.options.engine.backend;
    backend.cuda.card = around_.memory.card();
    bool had_gpus = false;
    JobForecast forecast = [&] {
      had_gpus = true;
      const auto nonzeros = static_cast<double>(comm_.sum(matrix_->local.nonzeros()));
      return std::vector<MatrixPasses>{{nonzeros * usage_.columns, presumed_repeats}};
    };
    // A caller who has named a card wants it, and has paid for its context.
    if (comm_.any(backend.cuda.card.has_value())) forecast = nullptr;
    around_.device = open_device(comm_, backend, around_.log, forecast);
    around_.passed_over_gpus = had_gpus && around_.device->info().backend == "cpu";
    comm_.agree([&] {
      if (around_.device->info().backend == "cuda") around_.memory.use_current_card();
    });
  }

  template <class T>
  void run_with(Engine<T>& engine, const CallerVectors& input, const CallerVectors* guess,
                const CallerVectors& output) {
    const Computation computation = engine.computation();
    const OperatorShape& a = engine.frame();
    const bool product = computation.operation == Operation::spmv;
    const Layout& input_layout = product ? a.column_layout : a.row_layout;
    input.require_length(input_layout.global_size(), product ? "columns" : "rows");
    output.require_length(a.row_layout.global_size(), "rows");
    output.require_room(input.columns(), is_complex<W>);
    const HostVectors<W> vectors = input.read<W>(input_layout);
    std::optional<HostVectors<W>> start;
    if (guess != nullptr) {
      guess->require_length(a.row_layout.global_size(), "rows");
      if (guess->columns() != input.columns()) {
        throw bad_input("{} has {} columns, but {} has {}\n  give one guess for each",
                        guess->name(), guess->columns(), input.name(), input.columns());
      }
      start = guess->read<W>(a.row_layout);
    }
    const ValidationOptions& validation = around_.options.engine.validation;
    const MatrixShape shape = read_.matrix.value_or(MatrixShape{});
    wants_direct_comparison(validation,
                            {std::max(shape.rows, shape.columns), shape.nonzeros, vectors.columns});

    around_.log.clear_notices();
    StepReport& report = around_.report = prepared_;
    prepared_.reused_matrix = prepared_.reused_setup = true;
    HostVectors<T> result;
    std::optional<HostVectors<W>> left_out;
    dropping_engine_on_failure(
        [&] {
          result =
              run_in_groups(engine, vectors, std::move(start), around_.progress, left_out, report);
        },
        /*only_if_grave=*/true);
    around_.progress.after_setup();
    if (report.solve && report.solve->outcome.status == SolveStatus::stopped) {
      throw Error(ExitCode::stopped,
                  fmt::format("cancelled at iteration {}", report.solve->iterations()), true);
    }
    summarise_result(context(), result, report);
    if (validation.enabled && !report.fell_short()) {
      validate_result(context(), computation, {matrix_}, vectors, left_out, result, report);
    }
    output.write(result);
  }

  Surroundings& around_;
  Communicator& comm_;
  Stopwatch watch_;
  std::shared_ptr<HostMatrix<W>> matrix_ = std::make_shared<HostMatrix<W>>();
  MatrixRoute route_;
  MatrixHasher hasher_;
  bool has_values_ = false;
  int block_size_;
  Usage usage_;
  bool preconditioner_only_;
  StepReport read_;      // as far as the matrix tells
  StepReport prepared_;  // and the set-up
  std::variant<std::monostate, std::unique_ptr<Engine<Narrow<W>>>, std::unique_ptr<Engine<W>>>
      engine_;
};

template <class W>
SharedMatrix copy_as(const Communicator& comm, const CallerMatrix& given) {
  HostMatrix<W> matrix;
  MatrixRoute(comm, given, matrix).carry_values(comm, given, matrix);
  return shared(std::move(matrix));
}

}  // namespace

std::unique_ptr<HeldMatrix> hold_matrix(Surroundings& surroundings, const CallerMatrix& given,
                                        int columns, int flags) {
  if (given.complex())
    return std::make_unique<Held<Complex64>>(surroundings, given, columns, flags);
  return std::make_unique<Held<double>>(surroundings, given, columns, flags);
}

SharedMatrix copy_matrix(const Communicator& comm, const CallerMatrix& given) {
  return given.complex() ? copy_as<Complex64>(comm, given) : copy_as<double>(comm, given);
}

}  // namespace echelon
