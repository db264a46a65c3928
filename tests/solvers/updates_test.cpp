// What a solver reuses and what it decides again when its matrix changes.

#include <gmock/gmock.h>

#include <cstring>
#include <numeric>

#include "solvers/cpu/cpu_device.hpp"
#include "solvers/solver.hpp"
#include "solvers/sparse/random.hpp"
#include "solvers/strategy/description.hpp"
#include "tests/support/eigen_answers.hpp"
#include "tests/support/mpi_main.hpp"

namespace echelon::testing {
namespace updates {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using Kind = PreconditionerKind;
using Coefficient = std::function<double(GlobalIndex, GlobalIndex)>;

constexpr GlobalIndex side = 48;
constexpr SolverOptions defaults{.accuracy = 1e-6, .tolerance_given = false};

SolverOptions with(const PreconditionerOptions& preconditioner,
                   MethodKind method = MethodKind::automatic) {
  SolverOptions options = defaults;
  options.method = method;
  options.preconditioner = preconditioner;
  return options;
}

// Diffusion on a square, with a coefficient for each edge i < j. The first column of the grid is
// tied to the ground by `hold`, and every point by `mass`.
WholeMatrix diffusion(const Coefficient& coefficient, double hold = 1, double mass = 0) {
  WholeMatrix a{side * side, decltype(WholeMatrix::rows)(side * side)};
  for (GlobalIndex j = 0; j < a.size(); ++j) {
    a.rows[j][j] += mass + (j % side == 0 ? hold : 0);
    for (const GlobalIndex step : {GlobalIndex{1}, side}) {
      if (j / step % side == 0) continue;
      const GlobalIndex i = j - step;
      a.rows[i][j] = a.rows[j][i] = -coefficient(i, j);
      a.rows[i][i] += coefficient(i, j);
      a.rows[j][j] += coefficient(i, j);
    }
  }
  return a;
}

Coefficient rough(std::uint64_t seed) {
  return [seed](GlobalIndex i, GlobalIndex j) {
    return 1 + static_cast<double>(random_bits(seed + i, j) % 16) / 32;
  };
}

WholeMatrix scaled(WholeMatrix a, const Coefficient& factor) {
  for (GlobalIndex i = 0; i < a.size(); ++i) {
    for (auto& [j, value] : a.rows[i]) value *= factor(i, j);
  }
  return a;
}

WholeMatrix with_convection(const WholeMatrix& a) {
  return scaled(a, [](GlobalIndex i, GlobalIndex j) { return j > i ? 0.5 : 1; });
}

// A solver and all that it needs. Each update frees the matrix before it.
template <class T = double>
struct Simulation {
  Simulation(const WholeMatrix& first, const SolverOptions& options,
             const WholeMatrix* for_preconditioner = nullptr, const Communicator& on = world(),
             Spread how = Spread::even)
      : comm(on), spread(how), device(make_cpu_device(on, available_simd_targets().front())) {
    const SystemFacts<T> facts = take(first, for_preconditioner);
    solver = std::make_unique<Solver<T>>(*device, *a, options, 1, log, facts);
  }

  SystemFacts<T> take(const WholeMatrix& next, const WholeMatrix* for_preconditioner) {
    whole = next;
    a = std::make_unique<HostMatrix<T>>(own_part<T>(comm, next, spread));
    if (for_preconditioner) p = own_part<T>(comm, *for_preconditioner, spread);
    log.clear_notices();
    return {.preconditioner_matrix = for_preconditioner ? &p : nullptr, .expects_updates = true};
  }
  void update(const WholeMatrix& next, bool keep = false,
              const WholeMatrix* for_preconditioner = nullptr) {
    const SystemFacts<T> facts = take(next, for_preconditioner);
    solver->update(*a, facts, keep);
  }

  // It has zero mean, so it is also the answer of a floating body.
  WholeVector known_answer() const {
    WholeVector x = random_vectors({5, is_complex<T>}, whole.size(), 1)[0];
    const Number mean =
        std::accumulate(x.begin(), x.end(), Number{}) / static_cast<double>(x.size());
    for (Number& entry : x) entry -= mean;
    return x;
  }
  HostVectors<T> rhs() const {
    return own_part<T>({eigen_product(whole, known_answer())}, a->row_layout);
  }
  WholeVector checked(const SolveOutcome& ended) {
    outcome = ended;
    EXPECT_EQ(outcome.status, SolveStatus::converged) << outcome.message;
    WholeVector x = gather(comm, solver->solution())[0];
    EXPECT_LT(relative_difference(x, known_answer()), (std::is_same_v<T, Wide<T>> ? 1e-6 : 1e-3));
    return x;
  }
  WholeVector solve() {
    SolveObserver nobody;
    return checked(solver->solve(rhs(), nullptr, nobody));
  }
  std::int64_t iterations() {
    solve();
    return outcome.columns[0].iterations;
  }
  WholeVector precondition(const WholeVector& r) {
    return gather(comm, solver->precondition(own_part<T>({r}, a->row_layout)))[0];
  }
  // What the preconditioner makes of a fixed vector.
  WholeVector map() { return precondition(known_answer()); }
  bool coarsened_afresh() const {
    return std::ranges::any_of(log.notices(),
                               [](const auto& text) { return text.starts_with("amg has"); });
  }

  const Communicator& comm;
  Spread spread;
  std::unique_ptr<Device> device;
  WholeMatrix whole;
  std::unique_ptr<HostMatrix<T>> a;
  HostMatrix<T> p;
  Log log;
  std::unique_ptr<Solver<T>> solver;
  SolveOutcome outcome;
};

template <class T>
void expect_bits_of_fresh_set_ups(const SolverOptions& options,
                                  const std::vector<WholeMatrix>& sequence) {
  SCOPED_TRACE(describe(options));
  Simulation<T> updated(sequence[0], options, nullptr, world(), Spread::dealt);
  updated.solve();
  for (const WholeMatrix& next : std::span(sequence).subspan(1)) {
    updated.update(next);
    Simulation<T> fresh(next, options, nullptr, world(), Spread::dealt);
    EXPECT_EQ(updated.solve(), fresh.solve());
    EXPECT_EQ(describe(updated.solver->chosen()), describe(fresh.solver->chosen()));
  }
}

TEST(Updates, HaveTheBitsOfAFreshSetUp) {
  const PreconditionerOptions preconditioners[] = {
      {Kind::none},
      {Kind::jacobi},
      {Kind::chebyshev},
      {Kind::sgs},
      {Kind::ic0},
      {Kind::ilu0},
      {Kind::iluk},
      {Kind::ilut},
      {.kind = Kind::ic0, .ordering = Ordering::multicolor},
      {.kind = Kind::ic0, .scope = Scope::rank},
      {.kind = Kind::ilu0, .scope = Scope::rank, .ordering = Ordering::rcm},
      {.kind = Kind::ilu0, .matching = true}};
  const auto sequence = [](bool complex) {
    const WholeMatrix a = random_grid({1, complex}, 6);
    return std::vector{a, random_grid({2, complex}, 6),
                       scaled(a, [](GlobalIndex, GlobalIndex) { return -4; })};
  };
  for (const PreconditionerOptions& preconditioner : preconditioners) {
    expect_bits_of_fresh_set_ups<double>(with(preconditioner), sequence(false));
    expect_bits_of_fresh_set_ups<Complex64>(with(preconditioner), sequence(true));
  }
  expect_bits_of_fresh_set_ups<float>({.accuracy = 1e-3, .tolerance_given = false},
                                      sequence(false));
}

TEST(Updates, RecheckSymmetryScalesAndTheNullSpace) {
  const WholeMatrix a = diffusion(rough(1));
  const auto by_rows = [](GlobalIndex i, GlobalIndex) { return std::ldexp(1.0, i % 5 * 8); };
  expect_bits_of_fresh_set_ups<double>(
      defaults, {a, with_convection(a), diffusion(rough(2), 0), scaled(a, by_rows), a});
}

// Kershaw's matrix is positive definite, but its IC(0) needs a shift.
TEST(Updates, ShiftIncompleteCholeskyOnlyWhileItNeedsIt) {
  const WholeMatrix kershaw =
      from_dense({{3, -2, 0, 2}, {-2, 3, -2, 0}, {0, -2, 3, -2}, {2, 0, -2, 3}});
  const WholeMatrix easy = scaled(kershaw, [](auto i, auto j) { return i == j ? 2 : 1; });
  expect_bits_of_fresh_set_ups<double>(with({Kind::ic0}), {easy, kershaw, easy});
  Simulation run(easy, with({Kind::ic0}));
  run.update(kershaw);
  EXPECT_THAT(run.log.notices(), Contains(HasSubstr("shift")));
  EXPECT_THROW(run.update(scaled(easy, [](auto i, auto j) { return i + j == 0 ? -1 : 1; })), Error);
}

TEST(Updates, MultigridKeepsItsAggregatesAndItsSpeed) {
  for (const MultigridOptions& multigrid :
       {MultigridOptions{}, MultigridOptions{.mixed_precision = false},
        MultigridOptions{.aggregation = Aggregation::plain}, MultigridOptions{.block_size = 2}}) {
    const SolverOptions options = with({.kind = Kind::amg, .multigrid = multigrid}, MethodKind::cg);
    const WholeMatrix first = diffusion(rough(1));
    const WholeMatrix next = scaled(diffusion(rough(2)), [](auto, auto) { return 0x1p200; });
    Simulation reference(first, options, nullptr, alone());
    const WholeVector first_map = reference.map();
    reference.update(next);
    EXPECT_FALSE(reference.coarsened_afresh());
    EXPECT_LE(reference.iterations(), Simulation(next, options).iterations() * 5 / 4);
    for (const Spread spread : every_spread) {
      Simulation run(first, options, nullptr, world(), spread);
      run.update(first);
      EXPECT_EQ(run.map(), first_map);
      run.update(next);
      EXPECT_EQ(run.map(), reference.map());
    }
  }
}

TEST(Updates, MultigridCoarsensAfreshWhenItsAggregatesHaveGoneStale) {
  const SolverOptions options = with({Kind::amg}, MethodKind::cg);
  const WholeMatrix anisotropic = diffusion([](auto i, auto j) { return j - i == 1 ? 1 : 0x1p-7; });
  const WholeMatrix cracked =
      diffusion([](auto i, auto j) { return i % side == 19 && j - i == 1 ? 0x1p-10 : 1; });
  for (const WholeMatrix& next : {anisotropic, cracked}) {
    Simulation run(diffusion(rough(1)), options);
    run.update(next);
    EXPECT_EQ(run.solve(), Simulation(next, options).solve());
  }
  // The finest level hardly sees a mass term vanish, which rules the next.
  Simulation run(diffusion(rough(1), 1, 0x1p-4), options);
  const WholeMatrix massless = diffusion(rough(1));
  run.update(massless);
  EXPECT_TRUE(run.coarsened_afresh());
  EXPECT_TRUE(run.map() != Simulation(massless, options).map());
  EXPECT_LE(run.iterations(), Simulation(massless, options).iterations() * 5 / 4);
}

// Stored zeros give the first Galerkin product a smaller pattern than the next needs.
TEST(Updates, MultigridGivesNewEntriesRoomOnItsCoarseLevels) {
  const auto with_far_couplings = [](double size) {
    WholeMatrix a = diffusion(rough(1));
    for (GlobalIndex i = 0, j = a.size() - 1; i < j; ++i, --j) {
      a.rows[i][j] -= size;
      a.rows[j][i] -= size;
      a.rows[i][i] += size;
      a.rows[j][j] += size;
    }
    return a;
  };
  const SolverOptions options = with({Kind::amg}, MethodKind::cg);
  Simulation run(with_far_couplings(0), options);
  run.solve();
  const std::vector<LevelSize> before = run.outcome.levels;
  run.update(with_far_couplings(0x1p-6));
  const std::int64_t iterations = run.iterations();
  EXPECT_EQ(run.outcome.levels[1].rows, before[1].rows);
  EXPECT_GT(run.outcome.levels[1].nonzeros, before[1].nonzeros);
  EXPECT_LE(iterations, Simulation(run.whole, options).iterations() * 5 / 4);
}

TEST(Updates, AKeptPreconditionerStaysTheSameMap) {
  const WholeMatrix first = diffusion(rough(1));
  const WholeMatrix next = diffusion(rough(2), 2);
  for (const PreconditionerOptions& preconditioner :
       {PreconditionerOptions{Kind::chebyshev}, PreconditionerOptions{Kind::ic0},
        PreconditionerOptions{},
        PreconditionerOptions{.kind = Kind::amg, .multigrid = {.mixed_precision = false}}}) {
    Simulation run(first, with(preconditioner));
    const WholeVector map = run.map();
    for (const WholeMatrix& a : {next, with_convection(next), next}) {
      run.update(a, true);
      run.solve();
      EXPECT_EQ(run.map(), map);
    }
    Simulation direct(first, with(preconditioner));
    direct.update(next);
    run.update(next);
    EXPECT_EQ(run.solve(), direct.solve());
  }
}

TEST(Updates, DoNotDependOnHowFarASolveClimbed) {
  const WholeMatrix first = diffusion(rough(1));
  const WholeMatrix indefinite = diffusion(rough(1), 1, -1);
  Simulation climbing(first, defaults);
  Simulation idle(first, defaults);
  const WholeVector map = idle.map();
  for (Simulation<>* run : {&climbing, &idle}) run->update(indefinite, true);
  climbing.solve();
  EXPECT_TRUE(climbing.solver->chosen().preconditioner.direct.supersedes_kept);
  for (Simulation<>* run : {&climbing, &idle}) run->update(diffusion(rough(2)), true);
  EXPECT_EQ(climbing.map(), map);
  EXPECT_EQ(climbing.solve(), idle.solve());
}

TEST(Updates, FollowThePreconditionersMatrix) {
  const WholeMatrix a = diffusion(rough(1));
  const WholeMatrix near = diffusion(rough(2));
  WholeMatrix diagonal = a;
  for (GlobalIndex i = 0; i < a.size(); ++i) diagonal.rows[i] = {{i, a.rows[i].at(i)}};
  for (const Kind kind : {Kind::automatic, Kind::chebyshev}) {
    const SolverOptions options = with({kind}, MethodKind::cg);
    Simulation run(a, options);
    for (const WholeMatrix* source : {&near, &a, &std::as_const(diagonal), {}, &near}) {
      run.update(a, false, source);
      EXPECT_EQ(run.map(), Simulation(source ? *source : a, options).map());
      EXPECT_EQ(run.solve(), Simulation(a, options, source).solve());
    }
  }
  const auto method_for = [](const WholeMatrix& system, const WholeMatrix& source) {
    return Simulation(system, defaults, &source).solver->chosen().method;
  };
  EXPECT_EQ(method_for(a, near), MethodKind::cg);
  EXPECT_EQ(method_for(diffusion(rough(1), 1, -3), near), MethodKind::minres);
  EXPECT_EQ(method_for(with_convection(a), near), MethodKind::fgmres);
  EXPECT_EQ(method_for(a, with_convection(a)), MethodKind::bicgstab);
}

TEST(Updates, ANewStoppingRuleActsAsIfItHadBeenTheFirst) {
  const WholeMatrix floating = diffusion(rough(1), 0);
  const SolverOptions by_residual{.rtol = 1e-11};
  Simulation run(floating, defaults);
  const WholeVector by_accuracy = run.solve();
  run.solver->set_stopping(by_residual);
  EXPECT_EQ(run.solve(), Simulation(floating, by_residual).solve());
  run.update(floating);
  EXPECT_EQ(run.solve(), Simulation(floating, by_residual).solve());
  run.solver->set_stopping(defaults);
  EXPECT_EQ(run.solve(), by_accuracy);
}

TEST(Updates, ThePreconditionerAloneApproachesTheInverseAtAnyScale) {
  for (const Kind kind : {Kind::ic0, Kind::amg}) {
    for (const double sign : {1, -1}) {
      const WholeMatrix a = scaled(diffusion(rough(1), 1, 1), [sign](auto, auto) { return sign; });
      Simulation run(a, with({kind}));
      WholeVector r = eigen_product(a, run.known_answer());
      WholeVector z = run.precondition(r);
      EXPECT_LT(relative_difference(z, run.known_answer()), 0.2);
      for (Number& entry : r) entry *= 0x1p-600;
      for (Number& entry : z) entry *= 0x1p-600;
      EXPECT_EQ(run.precondition(r), z);
    }
  }
  const WholeMatrix a = with_convection(diffusion(rough(1)));
  Simulation plain(a, with({Kind::none}));
  EXPECT_EQ(plain.map(), plain.known_answer());
  Simulation strong(a, {.preconditioner_only = true});
  EXPECT_LT(relative_difference(strong.precondition(eigen_product(a, strong.known_answer())),
                                strong.known_answer()),
            1e-6);
}

// Stops a solve at its third iteration, and holds its state. The CPU's vectors are host memory.
class Interruption final : public SolveObserver {
 public:
  Wish look(const SolvePosition& position, const std::function<SolveState()>& state) override {
    if (position.iteration < 3) return Wish::go_on;
    const SolveState now = state();
    numbers_ = now.numbers;
    for (const StateVectors& v : now.vectors) {
      vectors_[v.name].assign(v.data, v.data + v.layout->local_size() * v.entry_bytes);
    }
    return Wish::stop;
  }
  SavedState saved() const {
    return {numbers_,
            [this](const StateVectors& v) { std::ranges::copy(vectors_.at(v.name), v.data); }};
  }

 private:
  StateNumbers numbers_;
  std::map<std::string, std::vector<std::byte>> vectors_;
};

TEST(Updates, AStateIsResumedOnlyUnderItsOwnPreconditioner) {
  const SolverOptions options = with({Kind::amg}, MethodKind::cg);
  const WholeMatrix next = diffusion(rough(2));
  Simulation updated(diffusion(rough(1)), options);
  updated.update(next);
  Simulation fresh(next, options);
  for (Simulation<>* saving : {&updated, &fresh}) {
    Interruption interruption;
    saving->solver->solve(saving->rhs(), nullptr, interruption);
    for (Simulation<>* run : {&updated, &fresh}) {
      SolveObserver nobody;
      run->log.clear_notices();
      const WholeVector x =
          run->checked(run->solver->resume(run->rhs(), interruption.saved(), nobody));
      if (run == saving) {
        EXPECT_THAT(run->log.notices(), ::testing::IsEmpty());
        EXPECT_EQ(x, run->solve());
      } else {
        EXPECT_THAT(run->log.notices(), Contains(HasSubstr("of another preconditioner")));
      }
    }
  }
}

}  // namespace
}  // namespace updates
}  // namespace echelon::testing
