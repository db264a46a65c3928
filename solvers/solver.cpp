#include "solvers/solver.hpp"

#include "base/text.hpp"
#include "solvers/distributed/product.hpp"
#include "solvers/krylov/driver.hpp"
#include "solvers/krylov/methods.hpp"
#include "solvers/preconditioners/preconditioner.hpp"
#include "solvers/sparse/properties.hpp"
#include "solvers/strategy.hpp"

namespace echelon {
namespace {

template <class T>
std::unique_ptr<Method> make_method(Workspace<T>& workspace, const SolverOptions& options) {
  if (options.method == MethodKind::cg) return make_cg(workspace);
  if (options.method == MethodKind::minres) return make_minres(workspace);
  if (options.method == MethodKind::bicgstab) return make_bicgstab(workspace);
  // No basis has more vectors than the matrix has rows.
  const auto restart = std::clamp<GlobalIndex>(workspace.b.layout().global_size(), 1,
                                               options.restart.value_or(default_restart));
  return make_gmres(workspace, static_cast<int>(restart), options.method == MethodKind::fgmres);
}

// Multigrid's options vary with the method, but not whether it suits the matrix.
bool fail_alike(const PreconditionerOptions& one, const PreconditionerOptions& other) {
  return one == other || (one.kind == PreconditionerKind::amg && one.kind == other.kind);
}

}  // namespace

// The rungs of a strategy, of which one at a time is set up.
template <class T>
class Solver<T>::Parts final : public Ladder {
 public:
  Parts(Device& device, const HostMatrix<T>& matrix, Strategy strategy, int columns, Log& log,
        SystemFacts<T> facts)
      : device_(device),
        matrix_(matrix),
        columns_(columns),
        log_(log),
        strategy_(std::move(strategy)),
        system_(device, matrix, facts, strategy_.rungs[0], columns, log) {
    if (!strategy_.reason.empty()) {
      log.note(fmt::format("auto chose {}: {}", describe(strategy_.rungs[0]), strategy_.reason));
    }
    set_up_from(0);
    first_rung_ = rung_;
    driver_ = std::make_unique<Driver<T>>(*workspace_, system_, *this);
  }

  Driver<T>& driver() { return *driver_; }
  const SolverOptions& options() const override { return strategy_.rungs[rung_]; }
  bool is_last() const override { return rung_ + 1 == strategy_.rungs.size(); }

  // A solve must not depend on how far the one before it had to climb.
  void descend() {
    if (rung_ != first_rung_ || !method_) set_up_from(first_rung_);
  }

  // With the hierarchy, and the likely cause of a failure.
  SolveOutcome annotated(SolveOutcome outcome) const {
    outcome.levels = levels_;
    const bool failed =
        outcome.status == SolveStatus::not_converged || outcome.status == SolveStatus::breakdown;
    const auto fell_short =
        std::ranges::find(outcome.columns, outcome.status, &ColumnOutcome::status);
    const MethodKind method = options().method;
    if (failed && (method == MethodKind::cg || method == MethodKind::minres) &&
        !is_hermitian(device_.comm(), matrix_)) {
      outcome.message +=
          fmt::format("\n  the likely cause: this matrix is not {}, which {} needs",
                      is_complex<T> ? "Hermitian" : "symmetric", name_in(method_names, method));
    } else if (failed && rung_ > 0 && fell_short->may_gain) {
      // The advice for the last rung alone would only lead back to what has been tried.
      outcome.message = fmt::format(
          "{}\n  auto has nothing stronger within its budget: check whether the system has a "
          "solution, or choose\n  `solver.preconditioner: {{type: ilut, matching: true, "
          "ordering: amd}}` with a larger `fill`",
          first_line(outcome.message));
    }
    return outcome;
  }

  void enqueue_batch() override { batch_(); }
  Method& method() override { return *method_; }
  std::int64_t patience() const override {
    return is_last() ? 0 : patience_for(options(), next_options(), matrix_.rows());
  }

  bool climb(const std::string& why) override {
    announce_move(why);
    const std::size_t last_used = rung_;
    try {
      set_up_from(rung_ + 1);
    } catch (const Error& error) {
      if (error.code() != ExitCode::numerical) throw;
      log_.note(fmt::format("auto has nothing more to try: {}", first_line(error.what())),
                error.row().has_value());
      rung_ = last_used;
    }
    return method_ != nullptr;
  }

  void save(StateNumbers& numbers) const override { numbers["stage"] = signature(rung_); }
  bool restore(const StateNumbers& numbers) override {
    const auto saved = numbers.find("stage");
    for (std::size_t rung = 0; saved != numbers.end() && rung < strategy_.rungs.size(); ++rung) {
      if (saved->second != signature(rung)) continue;
      if (rung != rung_ || !method_) set_up_from(rung);
      return rung_ == rung;
    }
    log_.warn("the saved state is of another method, so only its iterate is used");
    descend();
    return false;
  }

 private:
  const SolverOptions& next_options() const { return strategy_.rungs[rung_ + 1]; }

  std::vector<double> signature(std::size_t rung) const {
    const SolverOptions& of = strategy_.rungs[rung];
    std::vector<double> numbers{static_cast<double>(rung), static_cast<double>(of.method),
                                static_cast<double>(of.restart.value_or(default_restart)),
                                static_cast<double>(of.preconditioner.kind)};
    if (of.preconditioner.equilibrate == true) numbers.push_back(1);
    return numbers;
  }

  void announce_move(std::string_view why, bool names_row = false) {
    log_.note(fmt::format("auto gives up {} ({}), and moves to {}", describe(options()), why,
                          describe(next_options())),
              names_row);
  }

  // Sets up the first rung, from this one on, whose preconditioner exists.
  void set_up_from(std::size_t first) {
    for (rung_ = first;; ++rung_) {
      try {
        return set_up();
      } catch (const Error& error) {
        if (error.code() != ExitCode::numerical || is_last() ||
            fail_alike(options().preconditioner, next_options().preconditioner)) {
          throw;
        }
        announce_move(first_line(error.what()), error.row().has_value());
      }
    }
  }

  void set_up() {
    device_.synchronize();
    batch_ = nullptr;
    method_.reset();
    if (built_ != options().preconditioner) {
      built_.reset();
      preconditioner_.reset();
      levels_.clear();
      preconditioner_ =
          make_preconditioner<T>({device_, matrix_, [this]() -> Operator<T>& { return product(); },
                                  options().preconditioner, columns_, log_, &levels_});
      built_ = options().preconditioner;
    }
    Operator<T>& a = product();
    device_.comm().agree([&] {
      if (!workspace_) {
        workspace_ = std::make_unique<Workspace<T>>(device_, matrix_.row_layout, columns_,
                                                    system_.operator_from(a), system_.weights());
      }
      workspace_->M = preconditioner_.get();
      method_ = make_method(*workspace_, options());
    });
    const int iterations = std::min(device_.info().batch_iterations, Control::history_length);
    batch_ = device_.repeatable([this, iterations] {
      for (int i = 0; i < iterations; ++i) {
        workspace_->run_for_all(BeginIteration{workspace_->control});
        method_->iterate();
      }
    });
  }

  Operator<T>& product() {
    if (!product_) product_ = make_product(device_, matrix_, columns_);
    return *product_;
  }

  Device& device_;
  const HostMatrix<T>& matrix_;
  int columns_;
  Log& log_;
  Strategy strategy_;
  System<T> system_;
  std::size_t rung_ = 0;
  std::size_t first_rung_ = 0;
  std::unique_ptr<Operator<T>> product_;
  std::optional<PreconditionerOptions> built_;
  std::unique_ptr<Operator<T>> preconditioner_;
  std::vector<LevelSize> levels_;
  std::unique_ptr<Workspace<T>> workspace_;
  std::unique_ptr<Method> method_;
  std::function<void()> batch_;
  std::unique_ptr<Driver<T>> driver_;
};

template <class T>
Solver<T>::Solver(Device& device, const HostMatrix<T>& matrix, const SolverOptions& options,
                  int columns, Log& log, SystemFacts<T> facts)
    : Solver(device, matrix, choose_strategy(device.comm(), matrix, options, columns), columns, log,
             facts) {}

template <class T>
Solver<T>::Solver(Device& device, const HostMatrix<T>& matrix, Strategy strategy, int columns,
                  Log& log, SystemFacts<T> facts)
    : parts_(std::make_unique<Parts>(device, matrix, std::move(strategy), columns, log, facts)) {}

template <class T>
Solver<T>::~Solver() = default;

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
