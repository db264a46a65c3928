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
    orthogonalise(first_pass);
    orthogonalise(second_pass);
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

  void list_state(StateList& state) override {
    state.add("gmres_v", w.r);
    state.add("gmres_basis", basis);
    if (keeps_directions) state.add("gmres_directions", directions);
    state.add("gmres_scalars", scalars);
    state.add("gmres_least_squares", numbers);
  }

  // Four passes over a basis that is half full on average.
  std::int64_t bytes_per_iteration() const override {
    return w.traffic(1, 1, 2 * problem.restart + (keeps_directions ? 16 : 14));
  }

 private:
  void orthogonalise(Sums& projections) {
    w.run(Weigh<T>{w.weighing, u, w.scratch});
    // h = V^H W^2 u
    w.run_gated(GmresProject<T>{basis, w.scratch, w.columns, projections.shares()}, in_use);
    projections.combine();
    subtract(basis, projections.values(), u);  // u -= V h
  }

  void square_into_uu(View<const T> v) {
    w.run(WeightedSquare<T>{w.weighing, v, uu.shares()});  // uu = |W v|^2
    uu.combine();
  }

  void subtract(View<const T> vectors, const double* coefficients, View<T> from) {
    w.run(GmresSubtract<T>{vectors, coefficients, scalars.data(), w.columns, from});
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
