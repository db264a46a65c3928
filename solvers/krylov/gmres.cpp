#include "solvers/distributed/sums.hpp"
#include "solvers/krylov/methods.hpp"

namespace echelon {
namespace {

// Saad and Schultz (1986), and the flexible form of Saad (1993). Inner products carry the rows'
// weights W. Classical Gram-Schmidt, done twice, keeps the basis orthogonal with three reductions
// an iteration, however long the basis is.
template <class T>
class Gmres final : public Method {
 public:
  Gmres(Workspace<T>& workspace, int restart, bool flexible)
      : w(workspace),
        keeps_directions(flexible && w.M != nullptr),
        basis(w.make_vectors(restart)),
        directions(w.make_vectors(keeps_directions ? restart : 0)),
        u(w.make_vectors()),
        scalars(w.device, w.columns),
        numbers(w.device, LeastSquares<T>::count_for(restart) * w.columns),
        problem{numbers.data(), scalars.data(), restart, w.columns},
        in_use(w.device, basis.columns()),
        first_pass(w.device, basis.columns() * parts_of<T>),
        second_pass(w.device, basis.columns() * parts_of<T>),
        uu(w.device, w.columns),
        solution(w.device, basis.columns() * parts_of<T>) {}

  void start() override {
    square_into_uu(w.r);
    w.run(GmresStart<T>{w.control, problem, uu.values()});              // beta = |r|, g = beta e_1
    w.run(GmresExtend<T>{scalars.data(), w.columns, w.r, basis, w.r});  // v_1 = r / beta
  }

  void iterate() override {
    const View<T> v = w.r;
    const View<const T> z = w.precondition(v, w.scratch);  // z = M^-1 v_j
    if (keeps_directions) w.run(GmresKeep<T>{scalars.data(), w.columns, z, directions});  // z_j = z
    w.A.apply(z, u);                                                                      // u = A z
    // only v_1 to v_j take part
    w.device.template kernels<T>().run(
        GmresSelect{w.control, scalars.data(), w.columns, in_use.data()},
        {.tasks = basis.columns()});
    project({}, first_pass);  // h = V^H W^2 u
    first_pass.combine();
    for_stretches_backwards([&](Stretch rows) {
      subtract(basis, first_pass.values(), u, rows);  // u -= V h
      project(rows, second_pass);                     // and both again
    });
    second_pass.combine();
    subtract(basis, second_pass.values(), u);
    square_into_uu(u);
    // h_j = (both passes, |u|), and Givens rotations turn H into R and update g
    w.run(
        GmresRotate<T>{w.control, problem, first_pass.values(), second_pass.values(), uu.values()});
    w.run(GmresExtend<T>{scalars.data(), w.columns, u, basis, v});  // v_j+1 = u / |u|
  }

  void settle() override {
    w.run(GmresSolve<T>{problem, solution.data()});                           // y = -R^-1 g
    if (keeps_directions) return subtract(directions, solution.data(), w.x);  // x -= Z y
    w.run(Clear<T>{u});
    subtract(basis, solution.data(), u);               // u = -V y
    w.run(Add<T>{w.precondition(u, w.scratch), w.x});  // x += M^-1 u
  }

  int longest_run() const override { return problem.restart; }

  void list_state(StateList& state) override {
    state.add("gmres_v", w.r);
    state.add("gmres_basis", basis);
    if (keeps_directions) state.add("gmres_directions", directions);
    state.add("gmres_scalars", scalars);
    state.add("gmres_least_squares", numbers);
  }

  // Three or four passes over a basis that is half full on average.
  std::int64_t bytes_per_iteration() const override {
    const int passes = runs_on_host() ? 3 : 4;
    return w.traffic(1, 1, passes * problem.restart / 2 + (keeps_directions ? 16 : 14));
  }

 private:
  bool runs_on_host() const { return w.device.info().reads_host_memory; }

  // A CPU takes so few rows at a time that their part of the basis stays in cache, and starts where
  // the last pass ended.
  template <class Work>
  void for_stretches_backwards(Work work) {
    if (!runs_on_host()) return work({});
    constexpr LocalIndex count = 4 * largest_sum_block;
    const LocalIndex rows = w.b.layout().local_size();
    for (LocalIndex first = rows / count * count; first >= 0; first -= count) work({first, count});
  }

  void run_on(Stretch rows, const AnyRoutine<T>& routine, const Buffer<std::int32_t>& gate) {
    const Layout& layout = w.b.layout();
    const auto tasks = static_cast<int>(gate.size());
    w.device.template kernels<T>().run(
        routine, {std::min(layout.local_size() - rows.first, rows.count), layout.sum_block(), tasks,
                  gate.data(), tasks});
  }

  void project(Stretch rows, Sums& projections) {
    const Weighing weighing{w.weighing.weights + rows.first, w.weighing.progress};
    const View<T> weighed = w.scratch.view().below(rows.first);
    run_on(rows, Weigh<T>{weighing, u.view().below(rows.first), weighed}, w.stepping);
    run_on(
        rows,
        GmresProject<T>{basis.view().below(rows.first), weighed, w.columns, projections.shares()},
        in_use);
  }

  void square_into_uu(View<const T> v) {
    w.run(WeightedSquare<T>{w.weighing, v, uu.shares()});  // uu = |W v|^2
    uu.combine();
  }

  void subtract(View<const T> vectors, const double* coefficients, View<T> from,
                Stretch rows = {}) {
    run_on(rows,
           GmresSubtract<T>{vectors.below(rows.first), coefficients, scalars.data(), w.columns,
                            from.below(rows.first)},
           w.stepping);
  }

  Workspace<T>& w;
  bool keeps_directions;
  Vectors<T> basis;
  Vectors<T> directions;
  Vectors<T> u;
  Buffer<GmresScalars> scalars;
  Buffer<Wide<T>> numbers;
  LeastSquares<T> problem;
  Buffer<std::int32_t> in_use;
  Sums first_pass;
  Sums second_pass;
  Sums uu;
  Buffer<double> solution;
};

}  // namespace

template <class T>
std::unique_ptr<Method> make_gmres(Workspace<T>& workspace, int restart, bool flexible) {
  return std::make_unique<Gmres<T>>(workspace, restart, flexible);
}

#define INSTANTIATE(T) template std::unique_ptr<Method> make_gmres(Workspace<T>&, int, bool);
ECHELON_FOR_EACH_SCALAR(INSTANTIATE)
#undef INSTANTIATE

}  // namespace echelon
