#include "solvers/solver.hpp"

#include "base/text.hpp"
#include "solvers/direct/facts.hpp"
#include "solvers/distributed/product.hpp"
#include "solvers/krylov/driver.hpp"
#include "solvers/krylov/methods.hpp"
#include "solvers/preconditioners/built.hpp"
#include "solvers/preconditioners/common/chain.hpp"
#include "solvers/strategy/course.hpp"
#include "solvers/strategy/description.hpp"

namespace echelon {
namespace {

template <class T>
std::unique_ptr<Method> make_method(Workspace<T>& workspace, const SolverOptions& options) {
  if (options.method == MethodKind::cg) return make_cg(workspace);
  if (options.method == MethodKind::minres) return make_minres(workspace);
  if (options.method == MethodKind::bicgstab) return make_bicgstab(workspace);
  if (options.method == MethodKind::direct) return make_corrections(workspace);
  // No basis has more vectors than the matrix has rows.
  const auto restart = std::clamp<GlobalIndex>(workspace.b.layout().global_size(), 1,
                                               options.restart.value_or(default_restart));
  return make_gmres(workspace, static_cast<int>(restart), options.method == MethodKind::fgmres);
}

// Multigrid's options vary with the method, but not whether it suits the matrix.
bool fail_alike(const PreconditionerOptions& one, const PreconditionerOptions& other) {
  return one == other || (one.kind == PreconditionerKind::amg && one.kind == other.kind);
}

void take_stopping(SolverOptions& options, const SolverOptions& from) {
  options.rtol = from.rtol;
  options.atol = from.atol;
  options.accuracy = from.accuracy;
  options.max_iterations = from.max_iterations;
  options.tolerance_given = from.tolerance_given;
}

}  // namespace

// The rungs of a strategy, of which one at a time is set up.
template <class T>
class Solver<T>::Parts final : public Ladder {
 public:
  Parts(Device& device, const HostMatrix<T>& matrix, Strategy strategy, int columns, Log& log,
        SystemFacts<T> facts)
      : device_(device),
        matrix_(&matrix),
        facts_(facts),
        columns_(columns),
        log_(log),
        strategy_(std::move(strategy)),
        course_(new_course()),
        system_(device, matrix, facts, strategy_.rungs[0], columns, log) {
    announce_choice();
    set_up_first_rung();
    driver_ = std::make_unique<Driver<T>>(*workspace_, system_, *this);
  }

  void update(const HostMatrix<T>& matrix, SystemFacts<T> facts, bool keep_preconditioner) {
    device_.synchronize();
    iteration_ = nullptr;
    built_.reset();
    matrix_ = &matrix;
    facts_ = facts;
    facts_.expects_updates = true;
    const Strategy last =
        std::exchange(strategy_, choose_strategy(device_.comm(), matrix, strategy_.asked, columns_,
                                                 facts.preconditioner_matrix, &strategy_));
    has_factored_ = found_singular_ = false;
    course_ = new_course();
    if (describe(last.rungs[0]) != describe(strategy_.rungs[0])) announce_choice();
    system_.update(matrix, facts, strategy_.rungs[0], log_);
    const bool keeps = keep_preconditioner && first_;
    if (keeps && first_->borrows(*product_)) {
      product_.reset();
    } else {
      product_->update(matrix);
    }
    if (!keeps) return set_up_first_rung();
    first_->keep();
    first_rung_ = rung_with(strategy_, first_->options());
    set_up_from(first_rung_);
  }

  void set_stopping(const SolverOptions& asked) {
    const bool measures_alike = asked.accuracy.has_value() == options().accuracy.has_value();
    take_stopping(strategy_.asked, asked);
    for (SolverOptions& rung : strategy_.rungs) take_stopping(rung, asked);
    if (measures_alike) return;
    device_.synchronize();
    iteration_ = nullptr;
    system_.measure(strategy_.rungs[0], log_);
    set_up_from(first_rung_);
  }

  HostVectors<T> precondition(const HostVectors<T>& r) {
    descend();
    return built_->applied_to(r);
  }

  Driver<T>& driver() { return *driver_; }
  const SolverOptions& options() const override { return strategy_.rungs[rung_]; }
  bool is_last() const override { return rung_ + 1 == strategy_.rungs.size(); }

  // A solve must not depend on how far the one before it had to climb.
  void descend() {
    course_->forget_late_quotes();
    if (rung_ != first_rung_ || !iteration_) set_up_from(first_rung_);
  }

  // With the hierarchy, and the likely cause of a failure.
  SolveOutcome annotated(SolveOutcome outcome) {
    if (built_) outcome.levels = built_->levels();
    if (const FactorFacts* factor = built_ ? built_->factor_facts() : nullptr) {
      outcome.factor = std::make_shared<const FactorFacts>(course_->of_the_system(*factor));
    }
    outcome.singular = outcome.singular || found_singular_;
    const bool failed =
        outcome.status == SolveStatus::not_converged || outcome.status == SolveStatus::breakdown;
    const auto fell_short =
        std::ranges::find(outcome.columns, outcome.status, &ColumnOutcome::status);
    if (!failed) return outcome;
    const bool wants_advice = fell_short->may_gain || fell_short->reason == "limit";
    if (wants_advice && !course_->advice_after(rung_).empty()) {
      outcome.message += fmt::format("\n  {}", course_->advice_after(rung_));
    } else if (rung_ > 0 && fell_short->may_gain) {
      // The advice for the last rung alone would only lead back to what has been tried.
      outcome.message = fmt::format(
          "{}\n  {}", first_line(outcome.message),
          has_factored_
              ? "even a direct factor falls short: check whether the system has a solution"
              : "auto has nothing stronger within its budget: check whether the system has a "
                "solution, or choose\n  `solver.method: direct`, whose memory `echelon check` "
                "shows");
    }
    return outcome;
  }

  void enqueue_iteration() override { iteration_(); }
  Method& method() override { return *method_; }
  std::int64_t patience() const override { return is_last() ? 0 : review_period(options()); }

  bool gives_up(Pace pace) override {
    return course_->gives_up(rung_, pace.stall, pace.iterations_left);
  }

  bool climb(const std::string& why, std::int64_t stall) override {
    const std::size_t next = course_->rung_after(rung_, stall);
    announce_move(next, why);
    const std::size_t last_used = rung_;
    try {
      set_up_from(next);
    } catch (const Error& error) {
      if (error.code() != ExitCode::numerical) throw;
      log_.note(fmt::format("auto has nothing more to try: {}", first_line(error.what())),
                error.row().has_value());
      rung_ = last_used;
    }
    return iteration_ != nullptr;
  }

  void save(StateNumbers& numbers) override {
    numbers["stage"] = signature(rung_);
    std::vector<double> fingerprint = built_->fingerprint();
    if (!fingerprint.empty()) numbers["preconditioner"] = std::move(fingerprint);
  }
  bool restore(const StateNumbers& numbers) override {
    const auto saved = [&numbers](const std::string& name) {
      return numbers.contains(name) ? numbers.at(name) : std::vector<double>();
    };
    const std::optional<std::size_t> rung = rung_like(saved("stage"));
    if (!rung) {
      log_.warn("the saved state is of another method, so only its iterate is used");
      descend();
      return false;
    }
    if (*rung != rung_ || !iteration_) set_up_from(*rung);
    if (rung_ != *rung) return false;
    if (saved("preconditioner") == built_->fingerprint()) return true;
    log_.warn("the saved state is of another preconditioner, so only its iterate is used");
    return false;
  }

 private:
  using Built = std::shared_ptr<BuiltPreconditioner<T>>;
  // What a method's vectors depend on: its kind, its restart, and whether it has a preconditioner.
  using MethodShape = std::tuple<MethodKind, std::optional<int>, bool>;

  std::unique_ptr<Course<T>> new_course() {
    return std::make_unique<Course<T>>(device_.comm(), strategy_, *matrix_,
                                       facts_.preconditioner_matrix, columns_);
  }

  std::vector<double> signature(std::size_t rung) const {
    const SolverOptions& of = strategy_.rungs[rung];
    std::vector<double> numbers{static_cast<double>(rung), static_cast<double>(of.method),
                                static_cast<double>(of.restart.value_or(default_restart)),
                                static_cast<double>(of.preconditioner.kind)};
    if (of.preconditioner.equilibrate == true) numbers.push_back(1);
    return numbers;
  }

  // Another release may have had the same rung at another height.
  std::optional<std::size_t> rung_like(const std::vector<double>& saved) const {
    std::optional<std::size_t> found;
    for (std::size_t rung = 0; rung < strategy_.rungs.size() && !saved.empty(); ++rung) {
      std::vector<double> own = signature(rung);
      if (own == saved) return rung;
      own[0] = saved[0];
      if (own == saved && !found) found = rung;
    }
    return found;
  }

  void announce_choice() {
    if (strategy_.reduced) log_.note(describe(*strategy_.reduced));
    if (strategy_.reason.empty()) return;
    log_.note(fmt::format("auto chose {}: {}", describe(strategy_.rungs[0]), strategy_.reason));
  }

  void announce_move(std::size_t to, std::string_view why, bool names_row = false) {
    log_.note(fmt::format("{} gives up {} ({}), and moves to {}",
                          strategy_.asked.method == MethodKind::direct ? "the solver" : "auto",
                          describe(options()), why, describe(strategy_.rungs[to])),
              names_row);
  }

  // For new values. What it builds outlasts every climb if updates are expected, so that they do
  // not depend on the solves between them.
  void set_up_first_rung() {
    outdated_ = std::move(first_);
    set_up_from(0);
    first_rung_ = rung_;
    if (facts_.expects_updates) first_ = built_;
  }

  // Sets up the first rung, from this one on, whose preconditioner exists.
  void set_up_from(std::size_t first) {
    for (rung_ = first;;) {
      try {
        return set_up();
      } catch (const Error& error) {
        std::size_t next = rung_ + 1;
        while (next < strategy_.rungs.size() &&
               fail_alike(options().preconditioner, strategy_.rungs[next].preconditioner)) {
          ++next;
        }
        if (error.code() != ExitCode::numerical) throw;
        if (next == strategy_.rungs.size()) {
          if (facts_.preconditioner_matrix || course_->advice_after(rung_).empty()) throw;
          throw device_.comm().share(error).advising(course_->advice_after(rung_));
        }
        announce_move(next, first_line(error.what()), error.row().has_value());
        rung_ = next;
      }
    }
  }

  void set_up() {
    device_.synchronize();
    iteration_ = nullptr;
    SolverOptions& rung = strategy_.rungs[rung_];
    const MethodShape shape{rung.method, rung.restart,
                            rung.preconditioner.kind != PreconditionerKind::none};
    if (shape != method_shape_) method_.reset();
    if (!built_ || built_->options() != rung.preconditioner) {
      built_.reset();
      built_ = preconditioner_with(rung.preconditioner);
    }
    rung.foreign_preconditioner = built_->is_foreign();
    const FactorFacts* factor = built_->factor_facts();
    if (factor && !rung.foreign_preconditioner) {
      has_factored_ = true;
      found_singular_ = found_singular_ || factor->null_pivots > 0;
      const bool knows_rank = rung.preconditioner.direct.finds_rank && std::is_same_v<T, Wide<T>>;
      rung.singular_factor = rung.method == MethodKind::direct && knows_rank &&
                             (factor->null_pivots > 0 || system_.null_space() != nullptr);
    }
    const bool meets_fixed_rows = strategy_.reduced && needs_symmetry(rung.method);
    const HostArray<T> fixed_inverse =
        meets_fixed_rows ? course_->reduction().fixed_inverse : HostArray<T>();
    // A later rung makes it again, which is cheap beside its set-up.
    course_->forget_reduction();
    a_.point_to(system_.operator_from(*product()));
    device_.comm().agree([&] {
      if (!workspace_) {
        workspace_ = std::make_unique<Workspace<T>>(device_, matrix_->row_layout, columns_, a_,
                                                    system_.weights());
      }
      workspace_->M = built_->map();
      workspace_->set_fixed_rows(meets_fixed_rows ? &fixed_inverse : nullptr);
      if (!method_) method_ = make_method(*workspace_, rung);
      method_shape_ = shape;
    });
    iteration_ = device_.repeatable([this] {
      workspace_->run_for_all(BeginIteration{workspace_->control});
      device_.gated(workspace_->stepping.data(), columns_, [this] { method_->iterate(); });
    });
  }

  Built preconditioner_with(const PreconditionerOptions& wanted) {
    if (first_ && first_->options() == wanted) return first_;
    const HostMatrix<T>& matrix = course_->matrix_for(wanted);
    PreconditionerSource<T> source{device_,  matrix, nullptr,
                                   columns_, log_,   facts_.expects_updates && !first_};
    if (&matrix == matrix_) source.system_product = [this] { return product(); };
    if (strategy_.builds_on_reduction(wanted))
      source.row_operations = &course_->reduction().row_operations;
    source.hints = hints();
    if (outdated_ && outdated_->options() == wanted) {
      Built last = std::move(outdated_);
      if (last->update(source)) return last;
    }
    auto fresh = std::make_shared<BuiltPreconditioner<T>>(source, wanted);
    outdated_.reset();
    return fresh;
  }

  FactorHints<T> hints() {
    const FactorQuotes& quotes = course_->quotes();
    FactorHints<T> hints{.plan = quotes.plan, .plan_is_fresh = quotes.plan_is_fresh};
    if (facts_.show_factoring) hints.progress = *facts_.show_factoring;
    if (NullProjection<T>* null = system_.null_space()) {
      hints.null_vectors = null->count();
      hints.remove_null_part = [null](View<T> x) { null->from_answer(x, nullptr); };
    }
    return hints;
  }

  std::shared_ptr<MatrixOperator<T>> product() {
    if (!product_) product_ = make_product(device_, *matrix_, columns_);
    return product_;
  }

  Device& device_;
  const HostMatrix<T>* matrix_;
  SystemFacts<T> facts_;
  int columns_;
  Log& log_;
  Strategy strategy_;
  std::unique_ptr<Course<T>> course_;
  System<T> system_;
  std::size_t rung_ = 0;
  std::size_t first_rung_ = 0;
  // By any rung, with the present values.
  bool has_factored_ = false;
  bool found_singular_ = false;
  std::shared_ptr<MatrixOperator<T>> product_;
  Redirect<T> a_;
  Built built_;     // of the current rung
  Built first_;     // of the first rung, if updates are expected
  Built outdated_;  // during an update: the last `first_`, until a rung takes it over
  std::unique_ptr<Workspace<T>> workspace_;
  std::unique_ptr<Method> method_;
  MethodShape method_shape_;
  std::function<void()> iteration_;  // empty unless a rung is set up
  std::unique_ptr<Driver<T>> driver_;
};

template <class T>
Solver<T>::Solver(Device& device, const HostMatrix<T>& matrix, const SolverOptions& options,
                  int columns, Log& log, SystemFacts<T> facts)
    : Solver(device, matrix,
             choose_strategy(device.comm(), matrix, options, columns, facts.preconditioner_matrix),
             columns, log, facts) {}

template <class T>
Solver<T>::Solver(Device& device, const HostMatrix<T>& matrix, Strategy strategy, int columns,
                  Log& log, SystemFacts<T> facts)
    : parts_(std::make_unique<Parts>(device, matrix, std::move(strategy), columns, log, facts)) {}

template <class T>
Solver<T>::~Solver() = default;

template <class T>
void Solver<T>::update(const HostMatrix<T>& matrix, SystemFacts<T> facts,
                       bool keep_preconditioner) {
  parts_->update(matrix, facts, keep_preconditioner);
}

template <class T>
void Solver<T>::set_stopping(const SolverOptions& asked) {
  parts_->set_stopping(asked);
}

template <class T>
HostVectors<T> Solver<T>::precondition(const HostVectors<T>& r) {
  return parts_->precondition(r);
}

template <class T>
SolveOutcome Solver<T>::solve(RightHandSides<T> b, const HostVectors<T>* guess,
                              SolveObserver& observer) {
  parts_->descend();
  return parts_->annotated(parts_->driver().solve(b, guess, observer));
}

template <class T>
SolveOutcome Solver<T>::resume(RightHandSides<T> b, const SavedState& saved,
                               SolveObserver& observer) {
  return parts_->annotated(parts_->driver().resume(b, saved, observer));
}

template <class T>
HostVectors<T> Solver<T>::solution() const {
  return parts_->driver().solution();
}

template <class T>
HostVectors<T> Solver<T>::left_out() {
  return parts_->driver().left_out();
}

template <class T>
const SolverOptions& Solver<T>::chosen() const {
  return parts_->options();
}

#define INSTANTIATE(T) template class Solver<T>;
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
